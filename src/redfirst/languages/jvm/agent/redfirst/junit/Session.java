package redfirst.junit;

import java.io.File;
import java.io.FileInputStream;
import java.io.RandomAccessFile;
import java.lang.instrument.Instrumentation;
import java.lang.instrument.UnmodifiableClassException;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collection;
import java.util.Collections;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.Properties;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.ToIntFunction;
import java.util.jar.JarFile;
import redfirst.record.Channel;
import redfirst.record.Launch;
import redfirst.record.Project;
import redfirst.record.Recorder;

/** This JVM's part in a run: its line to the Python side, and the ranks that came down that line. */
final class Session {
    /** The rank of a test that is not to run. It sorts last. */
    static final int LEFT_OUT = Integer.MAX_VALUE;

    private static final String TOOL_OPTIONS = "JAVA_TOOL_OPTIONS";

    final Channel channel;
    final Project project;
    final Recorder recorder;
    final boolean records;
    final boolean failsFast;
    /** Whether any test has begun here. */
    volatile boolean testing;
    /** Whether we are the runner, and so need not report the tests that are left out. */
    volatile boolean replaying;
    /** False where the project has a class orderer of its own. */
    volatile boolean sortsClasses = true;

    private final Properties settings;
    private final Instrumentation instrumentation;
    private final Map<String, Integer> ranks = new ConcurrentHashMap<>();
    /** Declared orders that have been reported. A suite may hold the same one thousands of times. */
    private final Set<Collection<String>> wholes = ConcurrentHashMap.newKeySet();
    private ClassLoader announced;

    Session(Properties settings, Instrumentation instrumentation) {
        this.settings = settings;
        this.instrumentation = instrumentation;
        records = Boolean.parseBoolean(settings.getProperty("record"));
        failsFast = Boolean.parseBoolean(settings.getProperty("fail_fast"));
        channel = new Channel(settings);
        project = new Project(channel, settings);
        recorder = new Recorder(channel, project);
    }

    /** Called before tests are ranked or run. Without forks, one JVM tests module after module. */
    synchronized void begin() throws ReflectiveOperationException {
        ClassLoader loader = Thread.currentThread().getContextClassLoader();
        if (testing && (loader == announced || !recorder.idle())) {
            return;
        }
        announced = loader;
        ranks.keySet().removeIf(name -> !replaying);
        wholes.clear();
        recorder.beginModule();
        channel.send("launch", "seen", Launch.describe(loader));
        channel.flush();
        if (!testing) {
            testing = true;
            Runtime.getRuntime().addShutdownHook(new Thread(recorder::shutDown, "redfirst"));
            watchFiles();
        }
    }

    private void watchFiles() {
        List<Class<?>> classes = new ArrayList<>(Collections.singleton(ProcessBuilder.class));
        if (records) {
            Collections.addAll(classes, File.class,
                    FileInputStream.class, RandomAccessFile.class, Files.class, FileChannel.class, JarFile.class);
        }
        try {
            instrumentation.retransformClasses(classes.toArray(new Class<?>[0]));
        } catch (UnmodifiableClassException | RuntimeException | LinkageError refused) {
            channel.notice("the files that tests open are not recorded: " + refused);
        }
    }

    /** Keeps the agent out of a JVM that a test starts, which would announce it on standard error. */
    void leaveOutOf(ProcessBuilder child) {
        String options = recorder.idle() ? null : child.environment().get(TOOL_OPTIONS);
        if (options != null) {
            String rest = options.replace(settings.getProperty("option"), "").trim();
            child.environment().compute(TOOL_OPTIONS, (key, old) -> rest.isEmpty() ? null : rest);
        }
    }

    /**
     * Asks for the ranks of tests that are about to run.
     *
     * @param whole whether their runner has declared their order
     * @param parameters the JUnit Platform's settings, which may declare orders too, or null under another runner
     */
    void rankTests(Collection<String> tests, boolean whole, Map<String, String> parameters)
            throws ReflectiveOperationException {
        begin();
        if (!replaying && (whole && wholes.add(tests) || !ranks.keySet().containsAll(tests))) {
            ask(new ArrayList<>(tests), whole, parameters, "");
        }
    }

    /** Gives one rank to tests of any classes, so that they keep the order that {@code owner} has for them. */
    void keepOrder(Collection<String> tests, String owner) {
        if (!replaying && !tests.isEmpty()) {
            ask(new ArrayList<>(tests), true, null, owner);
        }
    }

    private void ask(List<String> names, boolean whole, Map<String, String> parameters, String owner) {
        Map<String, ?> answer = channel.ask(
                "rank_tests", "names", names, "whole", whole, "parameters", parameters, "owner", owner);
        for (int i = 0; answer != null && i < names.size(); i++) {
            ranks.put(names.get(i), (Integer) ((List<?>) answer.get("ranks")).get(i));
            sortsClasses = (Boolean) answer.get("sort_classes");
        }
    }

    /** The folders of the modules that should be built first, best first. */
    List<String> firstModules() {
        return Arrays.asList(settings.getProperty("first_modules", "").split("\n"));
    }

    /**
     * Puts a build tool's test classes in order.
     *
     * @param complete whether these are all the classes that the tool will run
     */
    <T> List<T> rankClasses(List<T> items, List<String> names, List<String> classPath, boolean complete) {
        List<Integer> order = items.isEmpty() ? null
                : channel.ask("order_classes", "names", names, "class_path", classPath, "complete", complete,
                        "jdk", System.getProperty("java.specification.version"));
        if (order == null) {
            return items;
        }
        List<T> sorted = new ArrayList<>();
        order.forEach(index -> sorted.add(items.get(index)));
        return sorted;
    }

    /** Makes these the only tests to run. */
    void replay(Map<String, Integer> only) {
        replaying = true;
        ranks.clear();
        ranks.putAll(only);
    }

    /** The best rank among some tests. */
    int rank(Collection<String> tests) {
        int best = tests.isEmpty() ? 0 : LEFT_OUT;
        for (String test : tests) {
            best = Math.min(best, ranks.getOrDefault(test, replaying ? LEFT_OUT : 0));
        }
        return best;
    }

    /** Those of some tests that the plan has a place for. */
    List<String> planned(Collection<String> tests) {
        List<String> planned = new ArrayList<>(tests);
        planned.removeIf(test -> rank(Collections.singleton(test)) == LEFT_OUT);
        return planned;
    }

    /** Why none of these tests is to run, or null if any is. */
    String reasonToSkip(Collection<String> tests) {
        if (rank(tests) == LEFT_OUT) {
            return "redfirst: left out by --affected, a budget or a shard";
        }
        return stops(tests) ? "redfirst: --fail-fast, after an earlier failure" : null;
    }

    boolean stops(Collection<String> tests) {
        return failsFast && !tests.isEmpty() && Boolean.TRUE.equals(channel.ask("stop", "names", tests));
    }

    /** A stable sort, so that tests of equal rank keep the order that their class declares. */
    static <T> List<T> sorted(Collection<? extends T> items, ToIntFunction<T> rank) {
        List<T> sorted = new ArrayList<>(items);
        sorted.sort(Comparator.comparingInt(rank));
        return sorted;
    }
}
