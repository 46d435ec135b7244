import java.util.concurrent.CountDownLatch;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.Lock;
import java.util.concurrent.locks.ReadWriteLock;
import java.util.concurrent.locks.ReentrantLock;
import java.util.concurrent.locks.ReentrantReadWriteLock;
import java.util.concurrent.locks.StampedLock;

/** Waits for each kind of lock, and in idle ways too. Prints the least and most nanoseconds of each wait as JSON. */
public class Locks {
    static final Object monitor = new Object();
    static final Lock lock = new ReentrantLock();
    static final ReadWriteLock table = new ReentrantReadWriteLock();
    static final StampedLock stamped = new StampedLock();
    static volatile int entries;

    static void wantMonitor() {
        synchronized (monitor) {
            entries++;
        }
    }

    static void take(Lock which) {
        which.lock();
        entries++;
        which.unlock();
    }

    static void wantLock() {
        take(lock);
    }

    static void wantToRead() {
        take(table.readLock());
    }

    static void wantStamp() {
        take(stamped.asWriteLock());
    }

    static void idle() throws InterruptedException {
        new LinkedBlockingQueue<Object>().poll(100, TimeUnit.MILLISECONDS);
        new CountDownLatch(1).await(100, TimeUnit.MILLISECONDS);
        synchronized (monitor) {
            monitor.wait(100);
        }
    }

    static long least, most;

    static Thread keepWaiting(Runnable waiter) throws InterruptedException {
        Thread thread = new Thread(() -> {
            long start = System.nanoTime();
            waiter.run();
            most = System.nanoTime() - start;
        });
        thread.start();
        while (thread.getState() == Thread.State.RUNNABLE)
            Thread.sleep(1);
        long start = System.nanoTime();
        Thread.sleep(500);
        least = System.nanoTime() - start;
        return thread;
    }

    static String waitOf(Thread thread) throws InterruptedException {
        thread.join();
        return "[" + least + "," + most + "]";
    }

    static String contend(Lock held, Runnable waiter) throws InterruptedException {
        held.lock();
        Thread thread = keepWaiting(waiter);
        held.unlock();
        return waitOf(thread);
    }

    public static void main(String[] arguments) throws InterruptedException {
        Thread thread;
        synchronized (monitor) {
            thread = keepWaiting(Locks::wantMonitor);
        }
        System.out.printf("{\"wantMonitor\":%s,\"wantLock\":%s,\"wantToRead\":%s,\"wantStamp\":%s}%n", waitOf(thread),
                contend(lock, Locks::wantLock), contend(table.writeLock(), Locks::wantToRead),
                contend(stamped.asWriteLock(), Locks::wantStamp));
        idle();
    }
}
