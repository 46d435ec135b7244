import java.util.Arrays;
import javax.tools.ToolProvider;

/** Runs javac for ever: a large program whose stacks are deep and seldom repeat. Its arguments are javac's. */
public class Compiler {
    public static void main(String[] arguments) {
        while (ToolProvider.getSystemJavaCompiler().run(null, null, null, arguments) == 0) {}
        throw new IllegalStateException("cannot compile " + Arrays.toString(arguments));
    }
}
