package redfirst.record;

import java.io.DataInputStream;
import java.io.File;
import java.io.FileInputStream;
import java.io.IOException;
import java.net.URISyntaxException;
import java.net.URL;
import java.nio.file.Path;
import java.security.ProtectionDomain;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.Properties;
import java.util.Set;
import java.util.WeakHashMap;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.atomic.AtomicReference;
import java.util.zip.CRC32;
import java.util.zip.ZipEntry;
import java.util.zip.ZipFile;
import redfirst.boot.Probes;
import redfirst.util.Jit;

/** Gives probes to the project's classes as they load, and to its other files as tests open them. */
public final class Project {
    /** Time spent instrumenting or starting a shared context, which no test should be billed for. */
    public final AtomicLong overhead = new AtomicLong();

    private final Channel channel;
    private final String root;
    /** Null once given. A JVM that loads none of the project's classes has no need of them. */
    private final AtomicReference<String> directives;
    private final Map<String, List<String>> folders = new ConcurrentHashMap<>();
    /** The first probe of each class and file. Mocking libraries have a class transformed again. */
    private final Map<String, Integer> probes = new ConcurrentHashMap<>();
    private final Set<String> classNames = ConcurrentHashMap.newKeySet();
    private final Map<ClassLoader, Boolean> seesProbes = Collections.synchronizedMap(new WeakHashMap<>());

    public Project(Channel channel, Properties settings) {
        this.channel = channel;
        directives = new AtomicReference<>(settings.getProperty("directives"));
        String root = settings.getProperty("root");
        this.root = root.endsWith(File.separator) ? root : root + File.separator;
    }

    /** Returns the class with probes, or null if it is not the project's or cannot take them. */
    public byte[] instrument(ClassLoader loader, String name, ProtectionDomain domain, byte[] bytes) {
        URL location = domain == null || domain.getCodeSource() == null ? null : domain.getCodeSource().getLocation();
        if (location == null) {
            return null;
        }
        for (String folder : foldersOf(location)) {
            File file = new File(folder, name + ".class");
            if (file.isFile()) {
                long start = System.nanoTime();
                try {
                    return instrument(loader, name.replace('/', '.'), folder, read(file), bytes);
                } catch (IOException | RuntimeException problem) {
                    channel.notice(name.replace('/', '.') + " runs but is not recorded: " + problem);
                } finally {
                    overhead.addAndGet(System.nanoTime() - start);
                }
            }
        }
        return null;
    }

    private byte[] instrument(ClassLoader loader, String name, String folder, byte[] disk, byte[] bytes) {
        if (!canSeeProbes(loader)) {
            throw new IllegalStateException(loader.getClass().getName() + " hides the boot class path");
        }
        String file = directives.getAndSet(null);
        if (file != null) {
            Jit.direct(file);
        }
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
        for (String method : instrumenter.oversized) {
            channel.notice(name + "#" + method + " is too large for a probe in each block, so only calls are recorded");
        }
        return probed;
    }

    public boolean has(Class<?> type) {
        return classNames.contains(type.getName());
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
            if (entry != null && entry.getPath().concat(File.separator).startsWith(root)) {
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

    /** Notes that a file, or an entry of a jar, is being opened. */
    public void opened(Object file, ZipEntry entry) {
        String inner = entry == null ? "" : entry.getName();
        String path = file instanceof ZipFile ? ownPath(new File(((ZipFile) file).getName())) : ownPath(file);
        if (path != null && !inner.endsWith(".class") && !path.endsWith(".class")
                && (entry != null || !path.endsWith(".jar"))) {
            hit(path, inner, "");
        }
    }

    /** Notes that a folder is being listed. What that means depends on who does it, so each caller has a probe. */
    public void listed(Object folder) {
        String path = ownPath(folder);
        if (path != null) {
            for (StackTraceElement frame : new Throwable().getStackTrace()) {
                String caller = frame.getClassName();
                if (!caller.startsWith("java.") && !caller.startsWith("redfirst.") && !caller.startsWith("sun.")) {
                    hit(path, "", caller);
                    return;
                }
            }
        }
    }

    /** Null for what is not a file under the root. */
    private String ownPath(Object file) {
        if (file instanceof File || file instanceof Path && file.getClass().getName().startsWith("sun.nio.")) {
            String path = new File(file.toString()).getAbsolutePath();
            return path.concat(File.separator).startsWith(root) ? path : null;
        }
        return null;
    }

    private void hit(String path, String entry, String lister) {
        String key = path + "!" + entry + "!" + lister;
        Integer id = probes.get(key);
        if (id == null && (id = Probes.reserve(1)) >= 0) {
            channel.send("file", "path", path, "entry", entry, "lister", lister, "probe", id,
                    "stack", Frame.stackOf(new Throwable()));
            probes.put(key, id);
        }
        if (id >= 0) {
            Probes.SEEN[id] = 1;
        }
    }
}
