package redfirst.boot;

import java.io.File;
import java.io.FileInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.lang.instrument.Instrumentation;
import java.nio.file.Files;
import java.nio.file.LinkOption;
import java.util.Properties;

/**
 * The way in. Only this package is visible to the tests; the rest and ASM live in a private class loader,
 * so they cannot clash with a project's own libraries.
 */
public final class Agent {
    private static ClassLoader inner;

    private Agent() {}

    /** The argument is a user's id, a comma, and that user's folder with the run's settings, which name more code. */
    public static void premain(String argument, Instrumentation instrumentation) {
        String[] ownerAndFolder = argument.split(",", 2);
        File settings = new File(ownerAndFolder[1], "agent.properties");
        if (inner != null || !settings.isFile()) {
            return; // Attached twice, or a JVM that outlived the run.
        }
        try (InputStream stream = new FileInputStream(settings)) {
            checkOwner(settings.getParentFile(), ownerAndFolder[0]);
            Properties properties = new Properties();
            properties.load(stream);
            inner = new MemoryLoader(properties.getProperty("jar"), ClassLoader.getSystemClassLoader().getParent());
            inner.loadClass("redfirst.junit.Installer")
                    .getMethod("install", Properties.class, Instrumentation.class)
                    .invoke(null, properties, instrumentation);
        } catch (Exception | LinkageError problem) {
            System.err.println("redfirst: the agent did not start, so tests run as usual: " + problem);
        }
    }

    /** Once the run has deleted its folder, anyone may make one of that name. Windows has no ids, and no such risk. */
    private static void checkOwner(File folder, String owner) throws IOException {
        if (!owner.isEmpty()) {
            Object found = Files.getAttribute(folder.toPath(), "unix:uid", LinkOption.NOFOLLOW_LINKS);
            if (!owner.equals(Integer.toUnsignedString((Integer) found))) {
                throw new IOException(folder + " belongs to another user");
            }
        }
    }

    /** Runs tests without a build tool. */
    public static void main(String[] args) throws ReflectiveOperationException {
        inner.loadClass("redfirst.junit.Replay").getMethod("run").invoke(null);
        System.exit(0); // Tests may have left threads behind.
    }
}
