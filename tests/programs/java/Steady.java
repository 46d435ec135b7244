/** For ever, at a fraction of a core: computes, allocates, and contends for a monitor. */
public class Steady {
    static volatile Object sink;

    static synchronized void serve() throws InterruptedException {
        for (int i = 0; i < 20; i++) {
            sink = Shares.inlining(i + 1);
            sink = new byte[20000];
        }
        Thread.sleep(4);
    }

    static void keepServing() {
        try {
            for (;;) {
                serve();
                Thread.sleep(1);
            }
        } catch (InterruptedException e) {
            throw new IllegalStateException(e);
        }
    }

    public static void main(String[] arguments) {
        System.out.println(System.getProperty("greeting"));
        new Thread(Steady::keepServing).start();
        keepServing();
    }
}
