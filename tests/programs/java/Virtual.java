import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;

/** Virtual threads that yield deep in a stack, so that most of it lies frozen in the heap when they go on. */
public class Virtual {
    static final Object monitor = new Object();
    static volatile Object sink;

    static void work(int rounds) {
        for (int round = 0; round < rounds; round++) {
            for (int i = 0; i < 8; i++) // so that samples often fall in the middle of one
                Thread.yield();
            sink = Shares.inlining(round + 1);
            sink = new byte[8192];
        }
    }

    static void descend(int depth, int rounds) {
        if (depth == 0)
            work(rounds);
        else
            descend(depth - 1, rounds);
    }

    static void holdMonitor() {
        synchronized (monitor) {
            for (int i = 0; i < 20; i++)
                sink = Shares.inlining(i + 1);
        }
    }

    static void task() {
        descend(100, 50);
        holdMonitor();
    }

    /** By reflection, so that this compiles for Java 8 like the other programs. */
    static ExecutorService executor() throws ReflectiveOperationException {
        return (ExecutorService) Executors.class.getMethod("newVirtualThreadPerTaskExecutor").invoke(null);
    }

    public static void main(String[] arguments) throws Exception {
        ExecutorService executor = executor();
        List<Future<?>> tasks = new ArrayList<>();
        for (int i = 0; i < Integer.parseInt(arguments[0]); i++)
            tasks.add(executor.submit(Virtual::task));
        System.gc();
        for (Future<?> task : tasks)
            task.get();
    }
}
