import java.util.TreeSet;

/** Ends at once in the way that its argument names, while daemon threads allocate and contend. */
public class Brief {
    static volatile Object sink;

    static void bustle() {
        for (;;) {
            synchronized (Brief.class) {
                sink = new byte[100000];
            }
        }
    }

    public static void main(String[] arguments) throws Exception {
        if (arguments[0].equals("describe")) {
            TreeSet<String> names = new TreeSet<>();
            for (Thread thread : Thread.getAllStackTraces().keySet())
                names.add(thread.getName());
            System.out.println(names + " " + System.getProperty("greeting") + " " + System.getenv("JAVA_TOOL_OPTIONS"));
            System.out.println(java.lang.management.ManagementFactory.getRuntimeMXBean().getInputArguments());
            System.exit(new ProcessBuilder("/bin/sh", "-c", "exit 3").start().waitFor());
        }
        for (int i = 0; i < 2 && !arguments[0].equals("quietly"); i++) {
            Thread thread = new Thread() {
                public void run() {
                    bustle();
                }
            };
            thread.setDaemon(true);
            thread.start();
        }
        Thread.sleep(Integer.parseInt(arguments[1]));
        if (arguments[0].equals("exit"))
            System.exit(0);
        if (arguments[0].equals("halt"))
            Runtime.getRuntime().halt(0);
    }
}
