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

    public static void main(String[] arguments) {
        System.load(arguments[0]);
        keepForAWhile(50);
        for (int round = 0; round < 10; round++) {
            leak(30);
            churn(100);
            leakDirect(10);
            leakThroughJni(10);
        }
        forAWhile = null;
        System.gc();
    }
}
