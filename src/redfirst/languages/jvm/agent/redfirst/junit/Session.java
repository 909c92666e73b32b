package redfirst.junit;

import java.io.File;
import java.lang.instrument.Instrumentation;
import java.lang.instrument.UnmodifiableClassException;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collection;
import java.util.Collections;
import java.util.Comparator;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Properties;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.TimeUnit;
import java.util.function.ToIntFunction;
import java.util.regex.Pattern;
import redfirst.record.Channel;
import redfirst.record.Launch;
import redfirst.record.Project;
import redfirst.record.Recorder;

/** This JVM's part in a run: its line to the Python side, and the ranks that came down that line. */
final class Session {
    /** The rank of a test that is not to run. It sorts last. */
    static final int LEFT_OUT = Integer.MAX_VALUE;

    static final String SOCKETS =
            "java/net/Socket java/net/ServerSocket sun/nio/ch/SocketChannelImpl sun/nio/ch/ServerSocketChannelImpl"
            + " sun/nio/ch/DatagramChannelImpl sun/nio/ch/AsynchronousServerSocketChannelImpl"
            + " sun/nio/ch/AsynchronousSocketChannelImpl";

    private static final Pattern BUILD_TOOLS =
            Pattern.compile("org\\.(codehaus\\.plexus|apache\\.maven\\.wrapper|apache\\.tools\\.ant\\.launch)\\.");
    private static final int TEAR_DOWN_MILLIS = 9000;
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

    private final boolean isBuildTool = BUILD_TOOLS.matcher(System.getProperty("sun.java.command", "")).lookingAt();
    private final Properties settings;
    private final Instrumentation instrumentation;
    private final Map<String, Integer> ranks = new ConcurrentHashMap<>();
    /** Declared orders that have been reported. A suite may hold the same one thousands of times. */
    private final Set<Collection<String>> wholes = ConcurrentHashMap.newKeySet();
    /** Only a trial has this. While the file exists, a signal to end is redfirst's. */
    final String stopFile;
    private final Object turn = new Object();
    private boolean hasTurn;
    private volatile boolean hasPatchedJdk;
    private volatile boolean stopping;
    private final CountDownLatch finished = new CountDownLatch(1);
    private ClassLoader announced;

    Session(Properties settings, Instrumentation instrumentation) {
        this.settings = settings;
        this.instrumentation = instrumentation;
        records = Boolean.parseBoolean(settings.getProperty("record"));
        failsFast = Boolean.parseBoolean(settings.getProperty("fail_fast"));
        stopFile = settings.getProperty("stop_file");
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
        Map<String, Object> seen = Launch.describe(loader);
        seen.put("hooked_late", isBuildTool);
        channel.send("launch", "seen", seen);
        channel.flush();
        if (!testing) {
            testing = true;
            Thread tests = Thread.currentThread();
            Runtime.getRuntime().addShutdownHook(new Thread(() -> shutDown(tests), "redfirst"));
            patchJdk();
        }
    }

    /** A trial that is told to end interrupts its test, and waits while that tears down. */
    private void shutDown(Thread tests) {
        if (stopFile != null && new File(stopFile).exists()) {
            stopping = true;
            tests.interrupt();
            try {
                finished.await(TEAR_DOWN_MILLIS, TimeUnit.MILLISECONDS);
            } catch (InterruptedException ignored) {
                Thread.currentThread().interrupt();
            }
        }
        recorder.shutDown();
    }

    void finish() {
        finished.countDown();
    }

    /** A trial uses a socket or starts a program only while no other trial does. */
    void awaitTurn() {
        if (stopFile != null && testing) {
            synchronized (turn) {
                if (!hasTurn) {
                    hasTurn = true;
                    channel.ask("turn");
                }
            }
        }
    }

    /** A test's JVM reads inputs before its first test. A build tool's is spared the cost until it runs one. */
    void start() {
        if (records) {
            for (Class<?> loaded : instrumentation.getAllLoadedClasses()) {
                if (loaded.getClassLoader() == ClassLoader.getSystemClassLoader()) {
                    project.noteEarlier(loaded);
                }
            }
            if (!isBuildTool) {
                patchJdk();
            }
        }
    }

    boolean wants(Hook hook) {
        if (!hook.owners.get(0).startsWith("java/")) {
            return true;
        }
        return hasPatchedJdk && (hook == Hook.CONNECT ? stopFile != null : records || hook.input == null);
    }

    private void patchJdk() {
        if (hasPatchedJdk) {
            return;
        }
        hasPatchedJdk = true;
        Set<String> names = new HashSet<>();
        for (Hook hook : Hook.values()) {
            if (hook.owners.get(0).startsWith("java/") && wants(hook)) {
                names.addAll(hook.owners);
            }
        }
        List<Class<?>> classes = new ArrayList<>();
        for (Class<?> loaded : instrumentation.getAllLoadedClasses()) {
            if (loaded.getClassLoader() == null && names.contains(loaded.getName().replace('.', '/'))) {
                classes.add(loaded);
            }
        }
        try {
            instrumentation.retransformClasses(classes.toArray(new Class<?>[0]));
        } catch (UnmodifiableClassException | RuntimeException | LinkageError refused) {
            channel.notice("the inputs of tests are not recorded, so --affected will run them all: " + refused);
            channel.send("incomplete");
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

    boolean mayStop() {
        return stopping || failsFast;
    }

    boolean stops(Collection<String> tests) {
        return stopping || failsFast && !tests.isEmpty() && Boolean.TRUE.equals(channel.ask("stop", "names", tests));
    }

    /** A stable sort, so that tests of equal rank keep the order that their class declares. */
    static <T> List<T> sorted(Collection<? extends T> items, ToIntFunction<T> rank) {
        List<T> sorted = new ArrayList<>(items);
        sorted.sort(Comparator.comparingInt(rank));
        return sorted;
    }
}
