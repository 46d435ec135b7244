import java.io.IOException;
import java.lang.instrument.Instrumentation;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.ThreadFactory;
import java.util.concurrent.ThreadLocalRandom;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.locks.LockSupport;

/**
 * Virtual threads that wait in known ways, in each kind of container. Arguments: what to do, and a number. The JDK's
 * newer parts are reached by reflection, so that this compiles for Java 8 like the other programs.
 */
public class Parked {
    static final CountDownLatch never = new CountDownLatch(1);
    static final Object monitor = new Object(), signal = new Object();
    static final List<Thread> threads = new ArrayList<>();
    static final AtomicLong longNaps = new AtomicLong(), shortNaps = new AtomicLong();
    static ThreadFactory virtual;
    static volatile Object sink;
    static volatile boolean isOver, isInRush;

    static void await() {
        try {
            never.await();
        } catch (InterruptedException e) {
            throw new IllegalStateException(e);
        }
    }

    static void alone() {
        await(); // line: alone
    }

    static void inExecutor() {
        await();
    }

    static void inOwnExecutor() {
        await();
    }

    static void inPool() {
        await();
    }

    static Object inScope() {
        await();
        return null;
    }

    static void deep(int depth) {
        if (depth == 1)
            await();
        else
            deep(depth - 1);
    }

    static void tooDeep() {
        deep(3000);
    }

    static void accept() {
        try (ServerSocket socket = new ServerSocket(0, 1, InetAddress.getLoopbackAddress())) {
            socket.accept();
        } catch (IOException e) {
            throw new IllegalStateException(e);
        }
    }

    static void wantMonitor() {
        synchronized (monitor) {
            sink = monitor;
        }
    }

    /** Before Java 24 it keeps its carrier. */
    static void awaitSignal() {
        synchronized (signal) {
            try {
                signal.wait();
            } catch (InterruptedException e) {
                throw new IllegalStateException(e);
            }
        }
    }

    static void forkInScope(int count) {
        try {
            Class<?> type = Class.forName("java.util.concurrent.StructuredTaskScope");
            Object scope =
                    type.isInterface() ? type.getMethod("open").invoke(null) : type.getConstructor().newInstance();
            for (int i = 0; i < count; i++)
                type.getMethod("fork", Callable.class).invoke(scope, (Callable<?>) () -> {
                    note(Thread.currentThread());
                    return inScope();
                });
        } catch (ReflectiveOperationException e) {
            throw new IllegalStateException(e);
        }
    }

    static synchronized Thread note(Thread thread) {
        threads.add(thread);
        return thread;
    }

    static synchronized boolean allWait(int count) {
        return threads.size() == count && threads.stream().noneMatch(each -> each.getState() == Thread.State.RUNNABLE);
    }

    static ExecutorService perTask() throws ReflectiveOperationException {
        return (ExecutorService) Executors.class.getMethod("newThreadPerTaskExecutor", ThreadFactory.class)
                .invoke(null, virtual);
    }

    static void repeat(int count, Runnable action) {
        for (int i = 0; i < count; i++)
            action.run();
    }

    /** Says when they all wait, and then makes garbage until it is killed, so that they are moved about. */
    static void stay(int count) throws InterruptedException {
        while (!allWait(count))
            Thread.sleep(10);
        System.out.println("parked");
        for (int round = 0;; round++) {
            repeat(100, () -> sink = new byte[10000]);
            if (round % 50 == 0 && count < 1000)
                System.gc();
            Thread.sleep(10);
        }
    }

    static void everyKind() throws Exception {
        repeat(3, () -> virtual.newThread(Parked::alone).start());
        ExecutorService executor = perTask(), pool = Executors.newFixedThreadPool(7, virtual);
        repeat(20, () -> executor.execute(Parked::inExecutor));
        repeat(7, () -> pool.execute(Parked::inPool));
        for (int i = 0; i < 30; i++)
            perTask().execute(Parked::inOwnExecutor);
        executor.execute(() -> deep(100));
        executor.execute(Parked::tooDeep);
        executor.execute(Parked::accept);
        executor.execute(Parked::awaitSignal);
        executor.execute(() -> {
            forkInScope(4);
            await();
        });
        forkInScope(5);
        synchronized (monitor) {
            executor.execute(Parked::wantMonitor);
            stay(75);
        }
    }

    /** In a pattern, which a choice of every so-manyth would get wrong. */
    static void crowd(int count) throws Exception {
        ExecutorService executor = perTask();
        for (int i = 0; i < count; i++)
            executor.execute(i % 4 == 0 ? Parked::alone : Parked::inExecutor);
        stay(count);
    }

    static void nap(long milliseconds, AtomicLong total) {
        long start = System.nanoTime();
        if (isInRush)
            Thread.yield();
        else
            LockSupport.parkNanos(ThreadLocalRandom.current().nextLong(2 * milliseconds * 1000000)); // out of step
        total.addAndGet(System.nanoTime() - start);
    }

    static void longNap() {
        nap(36, longNaps);
    }

    static void shortNap() {
        nap(30, shortNaps);
    }

    static void even(int depth) {
        if (depth == 1)
            longNap();
        else
            even(depth - 1);
    }

    static void odd(int depth) {
        if (depth == 1)
            shortNap();
        else
            odd(depth - 1);
    }

    /** Like a server's, each thread is short-lived. */
    static void serveAndPassOn(ExecutorService executor, CountDownLatch done) {
        if (isInRush && ThreadLocalRandom.current().nextBoolean()) // the JVM may starve most at their first yield
            odd(25);
        do {
            even(isInRush ? 40 : 1); // a shallow stack is read sooner, so there are more looks
            sink = new byte[isInRush ? 1000 : 50000];
            odd(isInRush ? 25 : 1);
        } while (isInRush && !isOver);
        if (isOver)
            done.countDown();
        else
            executor.execute(() -> serveAndPassOn(executor, done));
    }

    static void keepRunning() {
        while (!isOver)
            sink = Shares.inlining(1);
    }

    /** Prints the nanoseconds that were spent in each way as JSON. */
    static void naps(int seconds) throws Exception {
        ExecutorService executor = perTask();
        executor.execute(() -> {});
        Thread.sleep(200); // for the profiler to see that there are virtual threads
        CountDownLatch done = new CountDownLatch(100);
        repeat(100, () -> executor.execute(() -> serveAndPassOn(executor, done)));
        executor.execute(Parked::keepRunning);
        Thread.sleep(seconds * 1000L);
        isOver = true;
        done.await();
        System.out.printf("{\"longNap\":%s,\"shortNap\":%s}%n", longNaps, shortNaps);
    }

    /** Ends while they are all at it. */
    static void leave(String way) throws Exception {
        ExecutorService executor = perTask();
        repeat(2000, () -> executor.execute(() -> serveAndPassOn(executor, never)));
        Thread.sleep(400);
        if (way.equals("exit"))
            System.exit(0);
        if (way.equals("halt"))
            Runtime.getRuntime().halt(0);
    }

    /** As tracing agents do. */
    public static void premain(String options, Instrumentation instrumentation) throws Exception {
        instrumentation.retransformClasses(Thread.class, Class.forName("java.lang.VirtualThread"),
                Class.forName("java.util.concurrent.ThreadPerTaskExecutor"));
    }

    /** One virtual thread waits, while this one is held in the collector's pauses for about half of the time. */
    static void collect(int seconds) throws InterruptedException {
        virtual.newThread(Parked::alone).start();
        Object[] kept = new Object[1_000_000];
        java.util.Arrays.setAll(kept, i -> new int[2]);
        long paused = 0;
        while (paused < seconds * 1_000_000_000L) {
            long began = System.nanoTime();
            System.gc();
            long pause = System.nanoTime() - began;
            paused += pause;
            Thread.sleep(pause / 1_000_000);
        }
        sink = kept;
        System.out.println("{\"paused\": " + paused + "}");
    }

    public static void main(String[] arguments) throws Exception {
        System.setProperty("jdk.virtualThreadScheduler.parallelism", "4"); // some are kept by their threads
        Object builder = Thread.class.getMethod("ofVirtual").invoke(null);
        ThreadFactory plain =
                (ThreadFactory) Class.forName("java.lang.Thread$Builder").getMethod("factory").invoke(builder);
        virtual = task -> note(plain.newThread(task));
        isInRush = arguments[0].equals("rush"); // naps that only yield
        if (arguments[0].equals("kinds"))
            everyKind();
        else if (arguments[0].equals("crowd"))
            crowd(Integer.parseInt(arguments[1]));
        else if (arguments[0].equals("collect"))
            collect(Integer.parseInt(arguments[1]));
        else if (arguments[0].equals("leave"))
            leave(arguments[1]);
        else
            naps(Integer.parseInt(arguments[1]));
    }
}
