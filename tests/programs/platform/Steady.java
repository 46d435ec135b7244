/** Serves a light, steady load for ever: some computing, some garbage, and a bounded cache. */
public class Steady {
    static String handleOrder(int number) {
        StringBuilder text = new StringBuilder();
        for (int item = 0; item < 20000; item++) {
            text.append(item).append(':').append(item * number % 97).append(' ');
        }
        return text.toString();
    }

    public static void main(String[] arguments) throws InterruptedException {
        String[] cache = new String[50];
        for (int order = 0; ; order++) {
            cache[order % 50] = handleOrder(order);
            Thread.sleep(100);
        }
    }
}
