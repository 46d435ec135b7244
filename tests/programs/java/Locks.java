import java.util.concurrent.CountDownLatch;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.Lock;
import java.util.concurrent.locks.ReadWriteLock;
import java.util.concurrent.locks.ReentrantLock;
import java.util.concurrent.locks.ReentrantReadWriteLock;
import java.util.concurrent.locks.StampedLock;

/** Waits for each kind of lock, and in idle ways too, and prints the nanoseconds as JSON. */
public class Locks {
    static final Object monitor = new Object();
    static final Lock lock = new ReentrantLock();
    static final ReadWriteLock table = new ReentrantReadWriteLock();
    static final StampedLock stamped = new StampedLock();
    static volatile long entered;

    static void wantMonitor() {
        synchronized (monitor) {
            entered = System.nanoTime();
        }
    }

    static void take(Lock which) {
        which.lock();
        entered = System.nanoTime();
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

    static long waitingSince;

    static Thread keepWaiting(Runnable waiter) throws InterruptedException {
        Thread thread = new Thread(waiter);
        thread.start();
        while (thread.getState() == Thread.State.RUNNABLE)
            Thread.sleep(1);
        waitingSince = System.nanoTime();
        Thread.sleep(300);
        return thread;
    }

    static long waitOf(Thread thread) throws InterruptedException {
        thread.join();
        return entered - waitingSince;
    }

    static long contend(Lock held, Runnable waiter) throws InterruptedException {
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
        System.out.printf("{\"wantMonitor\":%d,\"wantLock\":%d,\"wantToRead\":%d,\"wantStamp\":%d}%n", waitOf(thread),
                contend(lock, Locks::wantLock), contend(table.writeLock(), Locks::wantToRead),
                contend(stamped.asWriteLock(), Locks::wantStamp));
        idle();
    }
}
