import java.lang.management.ManagementFactory;
import java.lang.management.ThreadMXBean;

/** Spends time in known shares, and prints the nanoseconds as JSON. */
public class Shares {
    static final ThreadMXBean THREADS = ManagementFactory.getThreadMXBean();
    static volatile long sink;

    static long stir(long x) {
        x ^= x << 13;
        x ^= x >>> 7;
        return x ^ x << 17;
    }

    static long stirFourTimes(long x) {
        return stir(stir(stir(stir(x))));
    }

    static long once(long x) {
        return stirFourTimes(x);
    }

    static long thrice(long x) {
        return stirFourTimes(stirFourTimes(stirFourTimes(x)));
    }

    /** Compiled, this has no call and at most one safepoint: only a sample without bias can tell its parts. */
    static long inlining(long x) {
        for (int i = 0; i < 2000; i++) {
            x = once(x); // line: once
            x = thrice(x); // line: thrice
        }
        return x;
    }

    static long burn(long nanoseconds) {
        long start = THREADS.getCurrentThreadCpuTime(), spent;
        do {
            for (int i = 0; i < 10; i++)
                sink = inlining(sink | 1);
        } while ((spent = THREADS.getCurrentThreadCpuTime() - start) < nanoseconds);
        return spent;
    }

    static long heavy(long unit) {
        return burn(6 * unit);
    }

    static long medium(long unit) {
        return burn(3 * unit);
    }

    static long light(long unit) {
        return burn(unit);
    }

    static long longNap(long milliseconds) throws InterruptedException {
        long start = System.nanoTime();
        Thread.sleep(3 * milliseconds);
        return System.nanoTime() - start;
    }

    static long shortWait(long milliseconds) throws InterruptedException {
        long start = System.nanoTime();
        synchronized (Shares.class) {
            Shares.class.wait(milliseconds);
        }
        return System.nanoTime() - start;
    }

    static final long[] waited = new long[2];

    static void rest(long unit) {
        try {
            for (int round = 0; round < 2; round++) {
                waited[0] += longNap(unit / 1000000);
                waited[1] += shortWait(unit / 1000000);
            }
        } catch (InterruptedException e) {
            throw new IllegalStateException(e);
        }
    }

    public static void main(String[] arguments) throws InterruptedException {
        long unit = (long) (Double.parseDouble(arguments[0]) * 1e8);
        Thread rester = new Thread(() -> rest(unit));
        rester.start();
        long heavy = heavy(unit), medium = medium(unit), light = light(unit);
        rester.join();
        System.out.printf("{\"heavy\":%d,\"medium\":%d,\"light\":%d,\"longNap\":%d,\"shortWait\":%d}%n", heavy, medium,
                light, waited[0], waited[1]);
    }
}
