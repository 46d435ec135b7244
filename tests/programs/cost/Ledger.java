import java.io.IOException;
import java.util.*;
import java.util.concurrent.*;
import java.util.concurrent.locks.ReentrantLock;

/** Four threads that make garbage and queue for a monitor and a lock. One batch for each byte of input. */
public class Ledger {
    static final int THREADS = 4, ENTRIES = 4000, KEPT = 4096;
    static final Map<String, long[]> balances = new HashMap<>();
    static final ArrayDeque<byte[]> journal = new ArrayDeque<>();
    static final ReentrantLock journalLock = new ReentrantLock();

    static void post(int n) {
        String account = "account-" + n % 1000;
        byte[] entry = new byte[256 + n % 1024];
        Arrays.fill(entry, (byte) n);
        synchronized (balances) {
            balances.merge(account, new long[] {n}, (old, added) -> new long[] {old[0] + added[0]});
        }
        journalLock.lock();
        try {
            journal.addLast(entry);
            if (journal.size() > KEPT) journal.removeFirst();
        } finally {
            journalLock.unlock();
        }
    }

    public static void main(String[] args) throws IOException, InterruptedException {
        ExecutorService pool = Executors.newFixedThreadPool(THREADS);
        Callable<Object> share = Executors.callable(() -> {
            for (int n = 0; n < ENTRIES; n++) post(n);
        });
        for (int turn; (turn = System.in.read()) >= 0; System.out.write(turn), System.out.flush())
            pool.invokeAll(Collections.nCopies(THREADS, share));
        pool.shutdown();
    }
}
