import java.io.File;
import java.nio.file.Files;
import java.nio.file.Paths;
import java.nio.file.StandardCopyOption;

/** Loads a temporary copy of a library and deletes it, as Netty does. */
public class Loader {
    static native void run();

    public static void main(String[] arguments) throws Exception {
        File copy = File.createTempFile("libcodec", ".so");
        Files.copy(Paths.get(arguments[0]), copy.toPath(), StandardCopyOption.REPLACE_EXISTING);
        System.load(copy.getPath());
        copy.delete();
        run();
    }
}
