import java.io.IOException;
import java.util.*;
import java.util.stream.*;

/** A web handler's diet: small objects, maps and text, thirty frames deep. One batch for each byte of input. */
public class Steady {
    static int handle(int n, int depth) {
        if (depth > 0) return handle(n, depth - 1) + 1;
        List<Map<String, Object>> lines = new ArrayList<>();
        for (int i = 0; i < 20; i++) lines.add(new HashMap<>(Map.of("sku", "sku-" + n + "-" + i, "price", i * 1.5)));
        return lines.stream().map(line -> "<li>" + line.get("sku") + "</li>").collect(Collectors.joining()).length();
    }

    public static void main(String[] args) throws IOException {
        long total = 0;
        for (int turn; (turn = System.in.read()) >= 0; System.out.write(turn), System.out.flush())
            for (int n = 100000; n < 101000; n++) total += handle(n, 30);
        if (total == 0) System.exit(1);
    }
}
