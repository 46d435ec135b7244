import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;

/** Threads that compute, allocate, sleep and meet nulls, and a child process. The output is always the same. */
public class Errands {
    static int runErrand(int number) throws InterruptedException {
        List<String> items = new ArrayList<>();
        for (int item = 0; item < 50000; item++)
            items.add(item % 20000 == 19999 ? null : "price " + item * number % 97);
        Thread.sleep(5);
        int sum = 0;
        for (String item : items) {
            try {
                sum = sum * 31 + item.hashCode();
            } catch (NullPointerException expected) { // compiled code learns of it by a fault
                sum++;
            }
        }
        return sum;
    }

    public static void main(String[] arguments) throws Exception {
        ExecutorService pool = Executors.newFixedThreadPool(4);
        List<Future<Integer>> results = new ArrayList<>();
        for (int number = 0; number < 40; number++) {
            int own = number;
            results.add(pool.submit(() -> runErrand(own)));
        }
        for (Future<Integer> result : results)
            System.out.println(result.get());
        pool.shutdown();
        System.out.write(new ProcessBuilder("echo", "child").start().getInputStream().readAllBytes());
        System.out.flush();
    }
}
