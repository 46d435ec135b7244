/** Spends much of its time in epilogues, which lie beside the code of an inlined method that runs only at depth 100. */
public class Returns {
    static volatile int sink;

    static void bottom() {
        sink = 1; // no part of which the compiler can move
    }

    static void down(int depth) {
        if (depth == 1)
            bottom();
        else
            down(depth - 1);
    }

    public static void main(String[] arguments) {
        while (Shares.THREADS.getCurrentThreadCpuTime() < 2e9)
            for (int i = 0; i < 1000; i++)
                down(100);
    }
}
