import java.util.concurrent.CountDownLatch;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Semaphore;
import java.util.concurrent.locks.LockSupport;

/**
 * Virtual threads that do nothing but start, park and end: one batch for each byte of input. Argument: how many more
 * stay parked beside them.
 */
public class Handoffs {
    static final int PAIRS = 500, TURNS = 4;

    static void takeTurns(Semaphore own, Semaphore other, CountDownLatch done) {
        for (int turn = 0; turn < TURNS; turn++) {
            other.release();
            own.acquireUninterruptibly();
        }
        done.countDown();
    }

    public static void main(String[] arguments) throws Exception {
        ExecutorService executor = Virtual.executor();
        for (int i = 0; i < Integer.parseInt(arguments[0]); i++)
            executor.execute(LockSupport::park);
        for (int turn; (turn = System.in.read()) >= 0; System.out.write(turn), System.out.flush()) {
            CountDownLatch done = new CountDownLatch(2 * PAIRS);
            executor.execute(() -> {
                for (int i = 0; i < PAIRS; i++) {
                    Semaphore one = new Semaphore(0), other = new Semaphore(0);
                    executor.execute(() -> takeTurns(one, other, done));
                    executor.execute(() -> takeTurns(other, one, done));
                }
            });
            done.await();
        }
    }
}
