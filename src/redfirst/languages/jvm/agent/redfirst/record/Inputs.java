package redfirst.record;

import java.io.File;
import java.nio.file.Path;
import java.util.Collections;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.regex.Pattern;
import java.util.zip.ZipEntry;
import java.util.zip.ZipFile;
import redfirst.boot.Probes;

/** Gives a probe to each input that is not code, as the JDK's hooks tell of it. */
public final class Inputs {
    /** The Python side knows these by their names. */
    public enum Kind {
        FILE, ENTRY, FOLDER, PATH, VARIABLE, VARIABLE_NAMES, VARIABLES, PROPERTY, PROPERTIES,
        LOADED, CLASS, MEMBERS, CONSTANTS, LIBRARY, PROGRAM, NATIVE_CODE
    }

    private static final Pattern KEEPS_FILES = Pattern.compile(".*(ResourceBundle|ServiceLoader|logging).*");
    /** All of the JDK but the classes that only pass a call on. */
    private static final Pattern KEEPS_ANSWERS = Pattern.compile("(?!java\\.(lang|util|util\\.stream)\\.[^.]+$).*");
    /** The JVM has read these before any hook is in place, so they count among its options. */
    private static final Pattern OF_THE_JVM = Pattern.compile("(java|sun|jdk|user|file|line|path|os|native)\\..*");
    /** The parts of JUnit that read anew for each test. */
    private static final Pattern PLAIN_READERS =
            Pattern.compile("org\\.junit\\.jupiter\\.(params|api\\.condition)\\..*");
    /** After so many reads of one input in a row, it counts as kept by anyone. That keeps hot code fast. */
    private static final int MAX_READS = 64;
    /** Spring asks for thousands of variables and properties that are not set. The rest count as one. */
    private static final int MAX_UNSET = 200;

    private final Channel channel;
    private final Project project;
    private final Programs programs;
    private final Callers.Finder finder;
    private final Map<String, Integer> probes = new ConcurrentHashMap<>();
    /** For each input, the generation of the probes in which it was last read, and how often. */
    private final Map<String, int[]> reads = new ConcurrentHashMap<>();
    private final Map<String, Boolean> packages = new ConcurrentHashMap<>();
    private final Set<String> unset = ConcurrentHashMap.newKeySet();
    /** Noting an input may read another. */
    private final ThreadLocal<Boolean> isBusy = new ThreadLocal<>();

    public Inputs(Channel channel, Project project, Programs programs) {
        this.channel = channel;
        this.project = project;
        this.programs = programs;
        finder = new Callers.Finder(project);
    }

    /** It has no switch and no lambda before its guard, as those load classes and so call it again. */
    public void note(Kind kind, Object subject, Object entry) {
        boolean isOfClass = kind == Kind.LOADED || kind == Kind.CLASS || kind == Kind.MEMBERS || kind == Kind.CONSTANTS;
        if (!project.isActive || isOfClass && (subject == null || !project.has((Class<?>) subject))) {
            return;
        }
        if (isBusy.get() == null) {
            isBusy.set(true);
            try {
                read(kind, subject, entry);
            } finally {
                isBusy.set(null);
            }
        }
    }

    private void read(Kind kind, Object subject, Object entry) {
        switch (kind) {
            case FILE:
            case FOLDER:
            case PATH:
                readPath(kind, ownPath(subject));
                break;
            case ENTRY:
                readEntry(((ZipFile) subject).getName(), ((ZipEntry) entry).getName());
                break;
            case VARIABLE:
            case PROPERTY:
                if (subject instanceof String
                        && !(kind == Kind.PROPERTY && OF_THE_JVM.matcher((String) subject).matches())) {
                    readValue(kind, (String) subject);
                }
                break;
            case LOADED:
            case CLASS:
            case MEMBERS:
            case CONSTANTS:
                readClass(kind, ((Class<?>) subject).getName());
                break;
            case LIBRARY:
                readLibrary((Integer) subject);
                break;
            case PROGRAM:
            case NATIVE_CODE:
                readProgram(kind);
                break;
            default:
                Callers callers = callersOf(kind, "");
                if (callers != null && callers.nearestKind != Callers.Kind.RUNNER) {
                    hit(kind, "", "", callers);
                }
        }
    }

    private void readPath(Kind kind, String path) {
        if (path == null || kind == Kind.FILE && path.endsWith(".jar")) {
            return;
        }
        if (path.endsWith(".class")) {
            // A class loader looks here for each library's class too. Only a missing one of ours counts.
            String folder = path.substring(0, path.lastIndexOf(File.separatorChar));
            if (kind != Kind.PATH || !packages.computeIfAbsent(folder, key -> new File(key).isDirectory())
                    || project.hasClassFile(path)) {
                return;
            }
        }
        Callers callers = callersOf(kind, path);
        // A runner looks for a class only once it has found its file.
        if (callers != null && !(path.endsWith(".class") && isKeptByRunner(callers))) {
            if (kind != Kind.FOLDER && (isKeptByRunner(callers) || callers.hasInJdk(KEEPS_FILES))) {
                callers.keepers.add(Callers.ANYONE);
            }
            hit(kind, path, "", callers);
        }
    }

    private void readEntry(String jar, String entry) {
        if (entry.endsWith(".class") || entry.equals("META-INF/MANIFEST.MF")) {
            return;
        }
        readLibrary(project.libraries.probeOf(jar));
        Callers callers = ownPath(new File(jar)) == null ? null : finder.find();
        if (callers != null) {
            if (callers.hasInJdk(KEEPS_FILES)) {
                callers.keepers.add(Callers.ANYONE);
            }
            hit(Kind.FILE, new File(jar).getAbsolutePath(), entry, callers);
        }
    }

    /** The libraries that load one may keep what it has computed, so that later tests never enter it. */
    private void readLibrary(int probe) {
        Callers callers = finder.find();
        callers.keepers.remove(probe);
        callers.keepers.remove(Callers.ANYONE);
        if (callers.nearestKind == Callers.Kind.PROJECT || callers.nearestKind == Callers.Kind.LIBRARY) {
            hit(Kind.LIBRARY, String.valueOf(probe), "", callers);
        }
    }

    private void readValue(Kind kind, String name) {
        Callers callers = callersOf(kind, name);
        if (callers == null) {
            return;
        }
        boolean isUnset = (kind == Kind.VARIABLE ? System.getenv(name) : System.getProperty(name)) == null;
        if (isUnset && !callers.keepers.isEmpty() && unset.size() >= MAX_UNSET && !unset.contains(name)) {
            hit(kind == Kind.VARIABLE ? Kind.VARIABLE_NAMES : Kind.PROPERTIES, "", "", callers);
            return;
        }
        if (isUnset) {
            unset.add(name);
        }
        if (isKeptByRunner(callers) || callers.hasInJdk(KEEPS_ANSWERS)) {
            callers.keepers.add(Callers.ANYONE);
        }
        hit(kind, name, "", callers);
    }

    /** What a runner wants of a class are its annotations, which count by themselves. */
    private void readClass(Kind kind, String name) {
        Callers callers = callersOf(kind, name);
        if (callers == null || callers.nearestKind == Callers.Kind.RUNNER && kind != Kind.CONSTANTS) {
            return;
        }
        boolean isAskedByClass = callers.inJdk.size() > 1 && callers.inJdk.get(1).equals(Class.class.getName());
        if (kind == Kind.LOADED || kind == Kind.CLASS) {
            callers.keepers.clear();
        } else if (kind == Kind.MEMBERS && callers.hasInJdk(KEEPS_ANSWERS)) {
            callers.keepers.add(Callers.ANYONE);
        }
        if (kind != Kind.MEMBERS || !isAskedByClass) {
            hit(kind, name, "", callers);
        }
    }

    private void readProgram(Kind kind) {
        Callers callers = finder.find();
        // The JDK loads native code of its own, and starts no program.
        boolean isJdks = kind == Kind.NATIVE_CODE
                && callers.inJdk.stream().anyMatch(name -> !name.startsWith("java.lang."));
        if (!isJdks && (callers.nearestKind == Callers.Kind.PROJECT || callers.nearestKind == Callers.Kind.LIBRARY)) {
            hit(Kind.PROGRAM, String.valueOf(programs.begin(kind == Kind.NATIVE_CODE)), "", callers);
            if (kind == Kind.PROGRAM) {
                hit(Kind.VARIABLES, "", "", callers);
            }
        }
    }

    private static boolean isKeptByRunner(Callers callers) {
        return callers.nearestKind == Callers.Kind.RUNNER && !PLAIN_READERS.matcher(callers.nearest).matches();
    }

    /** Null if the read need not be noted. */
    private Callers callersOf(Kind kind, String name) {
        int[] count = reads.computeIfAbsent(kind.name().concat(name), key -> new int[2]);
        if (count[0] != Probes.generation) {
            count[0] = Probes.generation;
            count[1] = 0;
        }
        if (++count[1] > MAX_READS) {
            if (count[1] == MAX_READS + 1 && (kind == Kind.MEMBERS || kind == Kind.VARIABLE || kind == Kind.PROPERTY)) {
                Callers anyone = new Callers();
                anyone.keepers.add(Callers.ANYONE);
                probeOf(kind, name, "", anyone);
            }
            return null;
        }
        Callers callers = finder.find();
        return callers.nearestKind == Callers.Kind.AGENT || callers.nearestKind == Callers.Kind.TOOL ? null : callers;
    }

    /** Null for what is not a file under the root. */
    private String ownPath(Object file) {
        if (file instanceof File || file instanceof Path && file.getClass().getName().startsWith("sun.nio.")) {
            String path = new File(file.toString()).getAbsolutePath();
            return project.isUnderRoot(path) ? path : null;
        }
        return null;
    }

    private void hit(Kind kind, String name, String entry, Callers callers) {
        int probe = probeOf(kind, name, entry, callers);
        if (probe >= 0) {
            Probes.SEEN[probe] = 1;
        }
    }

    /** What a read means depends on who makes it, so each set of callers has a probe. */
    private int probeOf(Kind kind, String name, String entry, Callers callers) {
        String lister = kind == Kind.FOLDER ? callers.nearest : "";
        String key = kind + name + "!" + entry + "!" + lister + callers.keepers;
        Integer probe = probes.get(key);
        if (probe == null) {
            probe = Probes.reserve(1);
            boolean isOfFile = kind == Kind.FILE || kind == Kind.FOLDER;
            channel.send("input", "kind", kind.name(), "name", name, "entry", entry, "lister", lister, "probe", probe,
                    "keepers", callers.keepers,
                    "stack", isOfFile ? Frame.stackOf(new Throwable()) : Collections.emptyList());
            probes.put(key, probe);
        }
        return probe;
    }
}
