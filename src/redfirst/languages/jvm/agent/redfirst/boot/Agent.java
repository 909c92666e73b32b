package redfirst.boot;

import java.io.File;
import java.io.FileInputStream;
import java.io.InputStream;
import java.lang.instrument.Instrumentation;
import java.net.URL;
import java.net.URLClassLoader;
import java.util.Properties;

/**
 * The way in. Only this package is visible to the tests; the rest and ASM live in a private class loader,
 * so they cannot clash with a project's own libraries.
 */
public final class Agent {
    private static ClassLoader inner;

    private Agent() {}

    /** The argument is a folder that holds the run's settings and names the jar with the rest of the agent. */
    public static void premain(String folder, Instrumentation instrumentation) {
        File settings = new File(folder, "agent.properties");
        if (inner != null || !settings.isFile()) {
            return; // Attached twice, or a JVM that outlived the run.
        }
        try (InputStream stream = new FileInputStream(settings)) {
            Properties properties = new Properties();
            properties.load(stream);
            URL jar = new File(properties.getProperty("jar")).toURI().toURL();
            inner = new URLClassLoader(new URL[] {jar}, ClassLoader.getSystemClassLoader().getParent());
            inner.loadClass("redfirst.junit.Installer")
                    .getMethod("install", Properties.class, Instrumentation.class)
                    .invoke(null, properties, instrumentation);
        } catch (Exception | LinkageError problem) {
            System.err.println("redfirst: the agent did not start, so tests run as usual: " + problem);
        }
    }

    /** Runs tests without a build tool. */
    public static void main(String[] args) throws ReflectiveOperationException {
        inner.loadClass("redfirst.junit.Replay").getMethod("run").invoke(null);
        System.exit(0); // Tests may have left threads behind.
    }
}
