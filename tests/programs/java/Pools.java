import java.lang.management.ManagementFactory;
import java.lang.management.ThreadMXBean;
import java.nio.ByteBuffer;
import java.util.Queue;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.locks.LockSupport;

/** Numbered threads that each compute, keep memory outside the heap and in it, contend, and are there at the end. */
public class Pools {
    static final int EACH = 3;
    static final Queue<Object> kept = new ConcurrentLinkedQueue<>();
    static final CountDownLatch done = new CountDownLatch(2 * EACH);

    static synchronized void takeTurn() {
        for (int i = 0; i < 4; i++) {
            kept.add(new byte[1 << 20]);
            kept.add(ByteBuffer.allocateDirect(1 << 20));
        }
        ThreadMXBean clock = ManagementFactory.getThreadMXBean();
        for (long end = clock.getCurrentThreadCpuTime() + 100000000; clock.getCurrentThreadCpuTime() < end;)
            Shares.inlining(1);
    }

    static void work() {
        takeTurn();
        done.countDown();
        for (;;)
            LockSupport.park();
    }

    static void serve() {
        work();
    }

    static void flush() {
        work();
    }

    public static void main(String[] arguments) throws InterruptedException {
        ExecutorService pool = Executors.newFixedThreadPool(EACH);
        for (int i = 0; i < EACH; i++) {
            pool.execute(Pools::serve);
            new Thread(Pools::flush, "flusher-" + (9 + i)).start();
        }
        done.await();
        Thread.sleep(300);
        System.exit(0);
    }
}
