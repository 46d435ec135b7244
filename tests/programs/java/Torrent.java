/** A leak of 400 MiB, in short bursts among 40 GiB of garbage. */
public class Torrent {
    public static void main(String[] arguments) {
        for (int round = 0; round < 400; round++) {
            Memory.churn(100);
            Memory.leak(1);
        }
    }
}
