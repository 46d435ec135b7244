// The second build also has the lines that start with "//+".
import java.lang.reflect.Proxy;

public class Shop {
    static volatile long sink;

    static void spin() {
        for (int i = 0; i < 2_000_000; i++) sink = sink * 31 + i;
    }

    static class Basket {
        void total() { spin(); }
    }

    static class Stock {
        void total() { spin(); }
    }

    public static void main(String[] arguments) throws Exception {
        //+ Runnable greet = () -> sink++;
        //+ greet.run();
        //+ new Runnable() { public void run() { sink++; } }.run();
        //+ Proxy.newProxyInstance(Shop.class.getClassLoader(), new Class<?>[] {Cloneable.class}, (p, m, a) -> null);
        Runnable price = () -> spin();
        Runnable tax = new Runnable() {
            public void run() { spin(); }
        };
        Runnable proxy = (Runnable) Proxy.newProxyInstance(Shop.class.getClassLoader(), new Class<?>[] {Runnable.class},
                                                           (self, method, given) -> method.invoke(tax));
        for (int round = 0; round < 20; round++) {
            price.run();
            proxy.run();
            new Basket().total();
            new Stock().total();
        }
    }
}
