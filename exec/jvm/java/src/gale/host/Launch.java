package gale.host;

import java.io.IOException;
import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Method;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Paths;
import java.util.Arrays;

/** Calls a main method, and words the usual reasons why that cannot run. It uses no class of Storm's, so it runs without them. */
public final class Launch {
    /** A class file's major version is this much above its Java's. */
    private static final int CLASS_FILE_OFFSET = 44;

    private Launch() {
    }

    /** A mistake that needs no stack trace. */
    static final class Refusal extends RuntimeException {
        private static final long serialVersionUID = 1;

        Refusal(String message, Throwable cause) {
            super(message, cause);
        }
    }

    /** Takes the path of a file for the refusal, the class, and its arguments. */
    public static void main(String[] args) throws IOException {
        try {
            Class.forName("org.apache.storm.StormSubmitter", false, Launch.class.getClassLoader());
            if (System.getProperty("storm.jar") != null) { // which only a user's main has
                StableIds.install();
            }
            mainOf(args[1]).invoke(null, (Object) Arrays.copyOfRange(args, 2, args.length));
        } catch (ReflectiveOperationException | LinkageError | Refusal e) {
            Throwable cause = e instanceof InvocationTargetException ? e.getCause() : e;
            String refusal = explain(cause);
            if (refusal == null) {
                cause.printStackTrace();
            }
            Files.write(Paths.get(args[0]), (refusal == null ? args[1] + " threw " + cause : refusal).getBytes(StandardCharsets.UTF_8));
            System.exit(1);
        }
    }

    private static Method mainOf(String name) throws ClassNotFoundException {
        try {
            Method main = Class.forName(name).getMethod("main", String[].class);
            main.setAccessible(true);
            return main;
        } catch (NoSuchMethodException e) {
            throw new Refusal("the class " + name + " has no method public static void main(String[])", e);
        }
    }

    /** Returns null for an exception that needs its stack. */
    static String explain(Throwable e) {
        if (e instanceof Refusal) {
            return e.getMessage();
        } else if (e.getClass().getName().matches("org.apache.storm.generated.(InvalidTopology|AlreadyAlive)Exception")) {
            return e.toString().replaceFirst("(?s)^\\w+\\(msg:(.*)\\)$", "$1");
        } else if (e instanceof UnsupportedClassVersionError) {
            String[] words = e.getMessage().split(" ");
            String version = e.getMessage().replaceFirst("(?s).*?class file version (\\d+).*", "$1");
            String needed = version.matches("\\d+") ? "Java " + (Integer.parseInt(version) - CLASS_FILE_OFFSET) : "a later Java";
            return words[0].replace('/', '.') + " needs " + needed + ", and this is Java " + System.getProperty("java.specification.version")
                + "; set JAVA_HOME to a later one";
        } else if (e instanceof ClassNotFoundException || e instanceof NoClassDefFoundError) {
            return "the class " + missing(e) + " is in none of the jars; check its name, or add its jar with --jars";
        }
        return null;
    }

    static String missing(Throwable e) {
        return String.valueOf(e.getMessage()).replace('/', '.');
    }
}
