import java.lang.management.ManagementFactory;
import java.lang.management.ThreadMXBean;
import java.math.BigInteger;
import java.security.MessageDigest;
import java.util.Random;
import java.util.concurrent.Callable;
import java.util.zip.CRC32;
import javax.crypto.Cipher;
import javax.crypto.spec.IvParameterSpec;
import javax.crypto.spec.SecretKeySpec;

/** Each method spends its time in one of the JVM's intrinsics. Argument: the CPU seconds for each. */
public class Intrinsics {
    static final byte[] from = new byte[1 << 16], to = new byte[1 << 16];
    static final BigInteger large = new BigInteger(2400, new Random(1)), other = large.add(BigInteger.TEN);
    static double angle = 0.5;

    static Object sine() {
        for (int i = 0; i < 1000; i++)
            angle = Math.sin(angle + 1);
        return angle;
    }

    static Object power() {
        for (int i = 0; i < 1000; i++)
            angle = Math.pow(angle + 1, 0.3);
        return angle;
    }

    static Object copy() {
        System.arraycopy(from, 0, to, 0, from.length);
        return to;
    }

    static Object checksum() {
        CRC32 sum = new CRC32();
        sum.update(from);
        return sum;
    }

    static Object digest(MessageDigest digest) {
        digest.update(from, 0, 1024);
        return digest;
    }

    static Object encrypt(Cipher cipher) throws Exception {
        return cipher.update(from, 0, 1024, to);
    }

    static Object multiply() {
        return large.multiply(other);
    }

    static volatile Object sink;

    public static void main(String[] arguments) throws Exception {
        MessageDigest digest = MessageDigest.getInstance("SHA-256");
        Cipher cipher = Cipher.getInstance("AES/CBC/NoPadding");
        cipher.init(Cipher.ENCRYPT_MODE, new SecretKeySpec(new byte[16], "AES"), new IvParameterSpec(new byte[16]));
        Callable<?>[] jobs = {Intrinsics::sine, Intrinsics::power, Intrinsics::copy, Intrinsics::checksum,
                () -> digest(digest), () -> encrypt(cipher), Intrinsics::multiply};
        ThreadMXBean clock = ManagementFactory.getThreadMXBean();
        for (Callable<?> job : jobs) {
            double end = clock.getCurrentThreadCpuTime() + Double.parseDouble(arguments[0]) * 1e9;
            while (clock.getCurrentThreadCpuTime() < end)
                for (int i = 0; i < 200; i++)
                    sink = job.call();
        }
    }
}
