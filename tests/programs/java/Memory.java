import java.lang.management.ManagementFactory;
import java.lang.management.ThreadMXBean;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;

/** Keeps and drops known amounts of memory. Its argument is the path of leak.c's library. */
public class Memory {
    static final int MIB = 1 << 20;
    static final List<Object> kept = new ArrayList<>();
    static List<Object> forAWhile = new ArrayList<>();
    static volatile Object sink;

    static native void leakInC(int bytes);

    static void leak(int mebibytes) {
        for (int i = 0; i < mebibytes * 1024; i++)
            kept.add(new byte[1008]); // line: leak
    }

    static void keepForAWhile(int mebibytes) {
        for (int i = 0; i < mebibytes * 1024; i++)
            forAWhile.add(new byte[1008]);
    }

    static void churn(int mebibytes) {
        for (int i = 0; i < mebibytes * 1024; i++)
            sink = new byte[1008];
    }

    static void leakDirect(int mebibytes) {
        for (int i = 0; i < mebibytes; i++)
            kept.add(ByteBuffer.allocateDirect(MIB));
    }

    static void leakThroughJni(int mebibytes) {
        for (int i = 0; i < mebibytes; i++)
            leakInC(MIB);
    }

    /** Keeps allocation under the rate at which samples grow rarer, which Torrent is for. */
    static void compute(int milliseconds) {
        ThreadMXBean threads = ManagementFactory.getThreadMXBean();
        long end = threads.getCurrentThreadCpuTime() + milliseconds * 1_000_000L;
        while (threads.getCurrentThreadCpuTime() < end)
            continue;
    }

    public static void main(String[] arguments) {
        System.load(arguments[0]);
        keepForAWhile(50);
        for (int round = 0; round < 100; round++) {
            leak(3);
            churn(10);
            leakDirect(1);
            leakThroughJni(1);
            compute(25);
        }
        forAWhile = null;
        System.gc();
    }
}
