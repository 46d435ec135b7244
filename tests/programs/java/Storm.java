import java.lang.management.ManagementFactory;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;

/**
 * Virtual threads that freeze and thaw all the time, on one carrier that is sampled thousands of times a second. There
 * are two kinds, so that one's frames cannot pass for the other's. Arguments: libstorm.so, and seconds to run for.
 */
public class Storm {
    static final Object monitor = new Object();
    static final boolean MONITORS_UNMOUNT = Double.parseDouble(System.getProperty("java.specification.version")) >= 24;
    static volatile Object sink;

    static native boolean start();

    static void work() {
        for (int round = 0; round < 4; round++) {
            Thread.yield();
            sink = Shares.inlining(round + 1);
            sink = new byte[8192];
        }
        if (MONITORS_UNMOUNT) {
            synchronized (monitor) {
                Thread.yield(); // so that the others wait for it, and the VM takes them off the carrier
            }
        }
    }

    static void even(int depth) {
        if (depth == 1)
            work();
        else
            even(depth - 1);
    }

    static void odd(int depth) {
        if (depth % 16 == 0) // which spreads its frames over several chunks
            Thread.yield();
        if (depth == 1)
            work();
        else
            odd(depth - 1);
    }

    public static void main(String[] arguments) throws Exception {
        System.load(arguments[0]);
        System.setProperty("jdk.virtualThreadScheduler.parallelism", "1");
        System.setProperty("jdk.virtualThreadScheduler.maxPoolSize", "1");
        ExecutorService executor = Virtual.executor();
        if (!executor.submit(Storm::start).get())
            throw new IllegalStateException("no storm");
        long carrier = Thread.getAllStackTraces().keySet().stream()
                .filter(thread -> thread.getName().startsWith("ForkJoinPool")).findFirst().get().getId();
        while (ManagementFactory.getThreadMXBean().getThreadCpuTime(carrier) < Double.parseDouble(arguments[1]) * 1e9) {
            List<Future<?>> tasks = new ArrayList<>();
            for (int i = 0; i < 100; i++) {
                tasks.add(executor.submit(() -> even(100)));
                tasks.add(executor.submit(() -> odd(61)));
            }
            for (Future<?> task : tasks)
                task.get();
        }
    }
}
