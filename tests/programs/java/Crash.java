/** Reads an address that is not mapped, which the JVM reports as a crash. */
public class Crash {
    public static void main(String[] arguments) throws Exception {
        java.lang.reflect.Field field = Class.forName("sun.misc.Unsafe").getDeclaredField("theUnsafe");
        field.setAccessible(true);
        Object unsafe = field.get(null);
        unsafe.getClass().getMethod("putAddress", long.class, long.class).invoke(unsafe, 16L, 1L);
    }
}
