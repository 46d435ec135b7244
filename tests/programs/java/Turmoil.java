import java.io.ByteArrayOutputStream;
import java.io.InputStream;
import java.lang.management.ManagementFactory;
import java.nio.charset.StandardCharsets;
import java.util.function.LongUnaryOperator;

/**
 * For some seconds of CPU time, does what upsets stack walkers: unloads classes, deoptimises, throws, overflows the
 * stack and starts threads. Each loaded class is Plug000 under another name, and only runPlugs calls one.
 */
public class Turmoil {
    static volatile Object sink;

    static class Loader extends ClassLoader {
        Class<?> define(byte[] bytes) {
            return defineClass(null, bytes, 0, bytes.length);
        }
    }

    public static class Plug000 implements LongUnaryOperator {
        public long applyAsLong(long x) {
            for (int i = 0; i < 20000; i++)
                x = x * 31 + new long[i % 16].length;
            return x;
        }
    }

    static String template() throws Exception {
        ByteArrayOutputStream bytes = new ByteArrayOutputStream();
        try (InputStream in = Turmoil.class.getResourceAsStream("Turmoil$Plug000.class")) {
            for (int next; (next = in.read()) >= 0;)
                bytes.write(next);
        }
        return bytes.toString("ISO-8859-1");
    }

    static void runPlugs(String template, String name) throws Exception {
        for (int i = 0; i < 4; i++) {
            byte[] bytes = template.replace("Plug000", name).getBytes(StandardCharsets.ISO_8859_1);
            sink = ((LongUnaryOperator) new Loader().define(bytes).getConstructor().newInstance()).applyAsLong(i);
        }
    }

    static void even(String template) throws Exception {
        runPlugs(template, "PlugEve");
    }

    static void odd(String template) throws Exception {
        runPlugs(template, "PlugOdd");
    }

    static int recurse(int depth) {
        sink = new byte[64];
        return recurse(depth + 1) + 1;
    }

    static void overflow() {
        try {
            recurse(0);
        } catch (StackOverflowError expected) {
            sink = null;
        }
    }

    static void fail(int depth) {
        if (depth == 0)
            throw new IllegalStateException();
        fail(depth - 1);
    }

    static void throwMany() {
        for (int i = 0; i < 500; i++) {
            try {
                fail(i % 12);
            } catch (IllegalStateException expected) {
                sink = expected;
            }
        }
    }

    public static void main(String[] arguments) throws Exception {
        String template = template();
        long end = (long) (Double.parseDouble(arguments[0]) * 1e9);
        for (int round = 0; round < 8 || ManagementFactory.getThreadMXBean().getCurrentThreadCpuTime() < end; round++) {
            Thread overflower = new Thread(null, Turmoil::overflow, "overflower", 256 << 10);
            overflower.start();
            if (round / 4 % 2 == 0)
                even(template);
            else
                odd(template);
            throwMany();
            overflower.join();
            if (round % 4 == 3)
                System.gc();
        }
        System.out.printf("{\"unloaded\":%d}%n", ManagementFactory.getClassLoadingMXBean().getUnloadedClassCount());
    }
}
