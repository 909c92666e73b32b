package redfirst.record;

import java.io.DataInputStream;
import java.io.File;
import java.io.FileInputStream;
import java.io.IOException;
import java.net.URISyntaxException;
import java.net.URL;
import java.security.ProtectionDomain;
import java.util.Collections;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Properties;
import java.util.Set;
import java.util.WeakHashMap;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicLong;
import java.util.zip.CRC32;
import redfirst.boot.Probes;
import redfirst.util.Jit;

/** Gives probes to the project's classes and to its libraries, as they load. */
public final class Project {
    /** Time spent instrumenting or starting a shared context, which no test should be billed for. */
    public final AtomicLong overhead = new AtomicLong();
    public final Programs programs;
    public final Inputs inputs;

    final Libraries libraries;
    /** Whether this JVM has loaded a runner or the project. Until then it may be any other that the build starts. */
    volatile boolean isActive;

    private final Channel channel;
    private final String root;
    private final String directives;
    private final Map<String, List<String>> folders = new ConcurrentHashMap<>();
    /** The first probe of each class. Mocking libraries have a class transformed again. */
    private final Map<String, Integer> probes = new ConcurrentHashMap<>();
    private final Set<String> classNames = ConcurrentHashMap.newKeySet();
    private final Map<ClassLoader, Boolean> seesProbes = Collections.synchronizedMap(new WeakHashMap<>());
    private final Map<String, URL> loadedEarly = new ConcurrentHashMap<>();

    public Project(Channel channel, Properties settings) {
        this.channel = channel;
        directives = settings.getProperty("directives");
        String root = settings.getProperty("root");
        this.root = root.endsWith(File.separator) ? root : root + File.separator;
        libraries = new Libraries(channel);
        programs = new Programs(channel);
        inputs = new Inputs(channel, this, programs);
    }

    /** Returns the class with probes, or null if it gets none. */
    public byte[] instrument(ClassLoader loader, String name, ProtectionDomain domain, byte[] bytes) {
        URL location = locationOf(domain);
        if (location == null || isPlugins(loader)) {
            return null;
        }
        long start = System.nanoTime();
        try {
            List<String> own = foldersOf(location);
            for (String folder : own) {
                if (new File(folder, name + ".class").isFile()) {
                    activate();
                    return instrumentOwn(loader, name, folder, bytes);
                }
            }
            return own.isEmpty() ? instrumentLibrary(loader, name.replace('/', '.'), location, bytes) : null;
        } finally {
            overhead.addAndGet(System.nanoTime() - start);
        }
    }

    /** This class was there before the agent, and so has no probes. */
    public void noteEarlier(Class<?> type) {
        URL location = locationOf(type.getProtectionDomain());
        if (location != null) {
            loadedEarly.put(location.getPath(), location);
        }
    }

    public boolean has(Class<?> type) {
        return classNames.contains(type.getName());
    }

    boolean isUnderRoot(String path) {
        return path.startsWith(root) || path.length() == root.length() - 1 && root.startsWith(path);
    }

    /** Whether any of the project's class folders has a class at the place that this path has in one of them. */
    boolean hasClassFile(String path) {
        Set<String> all = new HashSet<>();
        folders.values().forEach(all::addAll);
        for (String home : all) {
            for (String folder : path.startsWith(home + File.separator) ? all : Collections.<String>emptySet()) {
                if (new File(folder, path.substring(home.length())).isFile()) {
                    return true;
                }
            }
        }
        return new File(path).isFile();
    }

    static URL locationOf(ProtectionDomain domain) {
        URL location = domain == null || domain.getCodeSource() == null ? null : domain.getCodeSource().getLocation();
        return location == null || location.getProtocol().equals("jrt") ? null : location;
    }

    /** Maven's own classes and those of its plugins are nothing to the tests. */
    private static boolean isPlugins(ClassLoader loader) {
        return loader.getClass().getName().endsWith(".ClassRealm");
    }

    private void activate() {
        if (!isActive) {
            isActive = true;
            Jit.direct(directives);
            loadedEarly.values().forEach(libraries::leaveUnwatched);
        }
    }

    private byte[] instrumentLibrary(ClassLoader loader, String name, URL location, byte[] bytes) {
        Callers.Kind kind = Callers.kindOf(name);
        if (kind == Callers.Kind.RUNNER) {
            activate();
        }
        if (!isActive) {
            loadedEarly.put(location.getPath(), location);
            return null;
        }
        try {
            boolean isFirst = !libraries.knows(location);
            int probe = kind == Callers.Kind.LIBRARY && canSeeProbes(loader) ? libraries.probeOf(location) : -1;
            if (probe >= 0) {
                if (isFirst) {
                    inputs.note(Inputs.Kind.LIBRARY, probe, null);
                }
                return Libraries.instrument(bytes, probe);
            }
        } catch (RuntimeException unreadable) {
            channel.notice(name + " cannot take probes, so every test counts as using its jar: " + unreadable);
        }
        libraries.leaveUnwatched(location);
        return null;
    }

    private byte[] instrumentOwn(ClassLoader loader, String path, String folder, byte[] bytes) {
        String name = path.replace('/', '.');
        try {
            if (!canSeeProbes(loader)) {
                throw new IllegalStateException(loader.getClass().getName() + " hides the boot class path");
            }
            return instrument(name, folder, read(new File(folder, path + ".class")), bytes);
        } catch (IOException | RuntimeException problem) {
            channel.notice(name + " runs but is not recorded, so every test counts as running it: " + problem);
            channel.send("class", "name", name, "folder", folder, "checksum", 0, "base", -1);
            return null;
        }
    }

    private byte[] instrument(String name, String folder, byte[] disk, byte[] bytes) {
        Instrumenter instrumenter = new Instrumenter(disk, bytes);
        CRC32 checksum = new CRC32();
        checksum.update(disk, 0, disk.length);
        String key = folder + name + checksum.getValue();
        Integer base = probes.get(key);
        if (base == null) {
            base = Probes.reserve(instrumenter.probeCount());
            if (base < 0) {
                throw new IllegalStateException("this JVM has loaded over " + Probes.CAPACITY + " blocks");
            }
            channel.send("class", "name", name, "folder", folder, "checksum", checksum.getValue(), "base", base);
            probes.put(key, base);
            classNames.add(name);
        }
        byte[] probed = instrumenter.instrument(base);
        if (!instrumenter.entryOnly.isEmpty()) {
            channel.send("entry_only", "probes", instrumenter.entryOnly);
        }
        for (String method : instrumenter.oversized) {
            channel.notice(name + "#" + method + " is too large for a probe in each block, so only calls are recorded");
        }
        return probed;
    }

    private boolean canSeeProbes(ClassLoader loader) {
        Boolean sees = seesProbes.get(loader);
        if (sees == null) {
            try {
                sees = Class.forName(Probes.class.getName(), false, loader) == Probes.class;
            } catch (ClassNotFoundException | LinkageError hidden) {
                sees = false;
            }
            seesProbes.put(loader, sees);
        }
        return sees;
    }

    /** The class folders behind a class path entry: itself, those that a jar was packed from, or none. */
    private List<String> foldersOf(URL location) {
        List<String> found = folders.get(location.getPath());
        if (found == null) {
            File entry = fileOf(location);
            if (entry != null && isUnderRoot(entry.getPath())) {
                found = channel.ask("folders", "entry", entry.getPath());
            }
            found = found == null ? Collections.<String>emptyList() : found;
            folders.put(location.getPath(), found);
        }
        return found;
    }

    static File fileOf(URL location) {
        if (!location.getProtocol().equals("file")) {
            return null;
        }
        File file;
        try {
            file = new File(location.toURI());
        } catch (URISyntaxException | IllegalArgumentException unescaped) {
            file = new File(location.getPath()); // What the old File.toURL() makes of a path with spaces.
        }
        try {
            return file.getCanonicalFile();
        } catch (IOException unreadable) {
            return null;
        }
    }

    private static byte[] read(File file) throws IOException {
        // Not java.nio: its reads fail on a thread that a test has interrupted.
        try (DataInputStream stream = new DataInputStream(new FileInputStream(file))) {
            byte[] bytes = new byte[(int) file.length()];
            stream.readFully(bytes);
            return bytes;
        }
    }
}
