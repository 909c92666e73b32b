package redfirst.record;

import java.io.File;
import java.io.IOException;
import java.lang.management.ManagementFactory;
import java.net.URL;
import java.net.URLClassLoader;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.jar.JarFile;
import java.util.jar.Manifest;
import redfirst.util.Json;
import redfirst.util.Reflect;

/** How this JVM was started. Read when tests begin, since Surefire sets the class path after the agent starts. */
public final class Launch {
    private static Map<Object, Object> atStart;

    private Launch() {}

    /** What differs from these later was set by the build tool, and a new JVM would not have it. */
    public static void noteStartingProperties() {
        atStart = new HashMap<>(System.getProperties());
    }

    /** The class path that a loader sees, parents first, followed by any module path. */
    public static List<String> classPath(ClassLoader loader) throws ReflectiveOperationException {
        Set<String> entries = new LinkedHashSet<>();
        if (loader == ClassLoader.getSystemClassLoader()) {
            // Surefire moves the path that holds its own jars and the launcher to a property of its own.
            for (String key : Arrays.asList(
                    "java.class.path", "surefire.real.class.path", "surefire.test.class.path", "jdk.module.path")) {
                List<String> path = split(System.getProperty(key, ""));
                entries.addAll(path.size() == 1 ? listedBy(path.get(0)) : path);
            }
        } else if (loader != null) {
            entries.addAll(classPath(loader.getParent()));
            if (loader instanceof URLClassLoader) {
                for (URL url : ((URLClassLoader) loader).getURLs()) {
                    File file = Project.fileOf(url);
                    entries.addAll(split(file == null ? "" : file.getPath()));
                }
            } else if (Reflect.isA(loader, "org.apache.tools.ant.AntClassLoader")) {
                entries.addAll(split(Reflect.call(loader, "getClasspath")));
            }
        }
        return new ArrayList<>(entries);
    }

    /** A tool may shorten its command line with a jar that only lists the class path, and that it soon deletes. */
    private static List<String> listedBy(String entry) {
        List<String> entries = new ArrayList<>();
        try (JarFile jar = new JarFile(entry)) {
            Manifest manifest = jar.size() > 2 ? null : jar.getManifest();
            String listed = manifest == null ? null : manifest.getMainAttributes().getValue("Class-Path");
            for (String reference : listed == null ? new String[0] : listed.trim().split(" +")) {
                entries.add(new File(new File(entry).toURI().resolve(reference)).getPath());
            }
        } catch (IOException | IllegalArgumentException ordinaryEntry) {
            entries.clear();
        }
        return entries.isEmpty() ? Arrays.asList(entry) : entries;
    }

    private static List<String> split(String path) {
        List<String> entries = new ArrayList<>();
        for (String entry : path.split(File.pathSeparator)) {
            if (!entry.isEmpty()) {
                entries.add(new File(entry).getAbsolutePath());
            }
        }
        return entries;
    }

    /** All that is needed to start such a JVM again. */
    public static Map<String, Object> describe(ClassLoader loader) throws ReflectiveOperationException {
        Map<String, String> properties = new HashMap<>();
        for (String key : System.getProperties().stringPropertyNames()) {
            if (!System.getProperty(key, "").equals(atStart.get(key))) {
                properties.put(key, System.getProperty(key));
            }
        }
        return Json.object(
                "class_path", classPath(loader),
                "arguments", ManagementFactory.getRuntimeMXBean().getInputArguments(),
                "properties", properties,
                "home", atStart.get("java.home"),
                "jdk", atStart.get("java.specification.version"),
                "locale", Arrays.asList(
                        atStart.get("user.language"), atStart.get("user.country"), atStart.get("file.encoding")),
                "folder", System.getProperty("user.dir"),
                "environment", System.getenv());
    }
}
