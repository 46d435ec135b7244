/** Ends with a young generation that is full of garbage and of a leak, neither of which a collection has seen. */
public class Garbage {
    public static void main(String[] arguments) throws InterruptedException {
        for (int round = 0; round < 2; round++) {
            Memory.leak(160);
            Memory.churn(90);
            if (round == 0) {
                System.gc();
                Thread.sleep(2000); // for the agent to see what survived
            }
        }
    }
}
