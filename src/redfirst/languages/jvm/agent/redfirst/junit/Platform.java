package redfirst.junit;

import static redfirst.util.Reflect.call;

import java.lang.reflect.Field;
import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Method;
import java.lang.reflect.Proxy;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collection;
import java.util.Collections;
import java.util.HashMap;
import java.util.IdentityHashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import redfirst.util.Reflect;

/**
 * JUnit 5 and 6. Each engine's tree is sorted just before it runs, and its listener is wrapped. The Vintage
 * engine only has its classes sorted here: JUnit 4's own hooks do the rest.
 */
final class Platform {
    private static final String[] PARAMETERS = {
        "junit.jupiter.testmethod.order.default",
        "junit.jupiter.testclass.order.default",
        "junit.jupiter.testinstance.lifecycle.default",
    };

    /** The engines whose tests may be moved. Any other may rely on its own order. */
    private static final List<String> KNOWN_ENGINES =
            Arrays.asList("junit-jupiter", "junit-vintage", "junit-platform-suite", "spock", "cucumber", "testng");
    private static final String HIERARCHICAL = "org.junit.platform.engine.support.hierarchical.HierarchicalTestEngine";
    private static final String NODE_TASK = "org.junit.platform.engine.support.hierarchical.NodeTestTask";

    private final Session session;
    private final Map<Object, Node> nodes = Collections.synchronizedMap(new IdentityHashMap<>());
    private final ThreadLocal<Object> executing = new ThreadLocal<>();
    private final ThreadLocal<Object> watched = new ThreadLocal<>();
    /** Before JUnit 5.3 there is no place to skip a test, so those that are left out are removed. */
    private volatile boolean canSkip = true;

    Platform(Session session) {
        this.session = session;
    }

    Object handle(Hook hook, Object self, Object value) throws ReflectiveOperationException {
        switch (hook) {
            case ORCHESTRATE:
                executing.set(value);
                return null;
            case ENGINES:
                return executing.get() == self ? sortEngines(self, (Collection<?>) value) : value;
            case ENGINE:
                watched.set(value);
                canSkip = Reflect.sees(self, NODE_TASK);
                if (!canSkip && session.failsFast) {
                    session.channel.notice("--fail-fast needs JUnit 5.3 or later, so every test runs");
                }
                register(sort(self, value, false));
                return null;
            case VINTAGE:
                sort(self, value, true);
                return null;
            case LISTENER:
                return watched.get() == self ? watch(value) : value;
            default:
                return skip(self, value);
        }
    }

    private Object sortEngines(Object discovery, Collection<?> engines) throws ReflectiveOperationException {
        executing.remove();
        Map<Object, Node> roots = new IdentityHashMap<>();
        Collection<String> tests = new LinkedHashSet<>();
        for (Object engine : engines) {
            roots.put(engine, new Node(call(discovery, "getEngineTestDescriptor", engine), null));
            if (isKnown(engine) || Reflect.isA(engine, HIERARCHICAL)) {
                tests.addAll(roots.get(engine).tests);
            } else if (!roots.get(engine).children.isEmpty()) {
                session.channel.notice("the tests of the engine " + call(engine, "getId") + " run unrecorded");
            }
        }
        if (tests.isEmpty()) {
            return engines;
        }
        Map<String, String> parameters = parameters(call(discovery, "getConfigurationParameters"));
        session.rankTests(tests, false, parameters);
        return new LinkedHashSet<>(Session.<Object>sorted(engines, engine -> session.rank(roots.get(engine).tests)));
    }

    private static boolean isKnown(Object engine) throws ReflectiveOperationException {
        return KNOWN_ENGINES.contains(Reflect.<String>call(engine, "getId"));
    }

    private static Map<String, String> parameters(Object configuration) throws ReflectiveOperationException {
        Map<String, String> found = new HashMap<>();
        Collection<String> keys = new ArrayList<>();
        Collections.addAll(keys, PARAMETERS);
        try {
            keys.addAll(call(configuration, "keySet"));
        } catch (NoSuchMethodException beforeJunit59) {
            keys.add("junit.jupiter.extensions.autodetection.enabled");
        }
        for (String key : keys) {
            if (key.startsWith("junit.") || key.startsWith("cucumber.")) {
                Reflect.<Optional<String>>call(configuration, "get", key).ifPresent(value -> found.put(key, value));
            }
        }
        return found;
    }

    private Node sort(Object engine, Object request, boolean classesOnly) throws ReflectiveOperationException {
        Node root = new Node(call(request, "getRootTestDescriptor"), null);
        if (!root.tests.isEmpty()) {
            session.rankTests(root.tests, false, parameters(call(request, "getConfigurationParameters")));
            if (isKnown(engine) || session.replaying) {
                sort(root, classesOnly);
            } else {
                session.keepOrder(root.tests, call(engine, "getId"));
            }
        }
        return root;
    }

    /** A class's own methods stay ahead of its nested classes, as Surefire's reports rely on that. */
    private void sort(Node node, boolean classesOnly) throws ReflectiveOperationException {
        List<Node> ranked = Session.sorted(
                node.children, child -> child.test || session.sortsClasses ? session.rank(child.tests) : 0);
        List<Node> sorted = Session.sorted(ranked, child -> child.test ? 0 : 1);
        if (session.replaying || !canSkip) {
            sorted.removeIf(child -> session.rank(child.tests) == Session.LEFT_OUT);
        }
        if (!sorted.equals(node.children)) {
            for (Node child : node.children) {
                call(node.descriptor, "removeChild", child.descriptor);
            }
            for (Node child : sorted) {
                call(node.descriptor, "addChild", child.descriptor);
            }
        }
        for (Node child : classesOnly ? Collections.<Node>emptyList() : sorted) {
            sort(child, false);
        }
    }

    private void register(Node node) {
        if (!node.tests.isEmpty()) {
            nodes.put(node.descriptor, node);
            node.children.forEach(this::register);
        }
    }

    private Object skip(Object task, Object verdict) throws ReflectiveOperationException {
        Object descriptor = Reflect.field(task.getClass(), "testDescriptor").get(task);
        Node node = nodes.get(descriptor);
        String reason = node == null || node.parent == null ? null : session.reasonToSkip(node.tests);
        if (reason == null) {
            return verdict;
        }
        nodes.remove(descriptor); // So that the skip is not taken for the test's outcome.
        Field field = Reflect.field(task.getClass(), "skipResult");
        Object skip = call(field.getType(), "skip", reason);
        field.set(task, skip); // JUnit 5 keeps the verdict here, and JUnit 6 returns it.
        return skip;
    }

    private Object watch(Object listener) throws ReflectiveOperationException {
        Object request = watched.get();
        Class<?> type = request.getClass().getMethod("getEngineExecutionListener").getReturnType();
        return Proxy.newProxyInstance(type.getClassLoader(), new Class<?>[] {type}, (proxy, method, args) -> {
            observe(method, args);
            try {
                return method.invoke(listener, args);
            } catch (InvocationTargetException thrown) {
                throw thrown.getCause();
            }
        });
    }

    private void observe(Method event, Object[] args) {
        try {
            switch (event.getName()) {
                case "dynamicTestRegistered":
                    registered(args[0]);
                    break;
                case "executionStarted":
                    started(nodes.get(args[0]));
                    break;
                case "executionSkipped":
                    Node skipped = nodes.remove(args[0]);
                    if (skipped != null) {
                        session.planned(skipped.tests).forEach(session.recorder::skipped);
                    }
                    break;
                case "executionFinished":
                    finished(args[0], args[1]);
                    break;
                default:
                    break;
            }
        } catch (ReflectiveOperationException | RuntimeException problem) {
            session.channel.notice("could not follow the JUnit Platform's events: " + problem);
        }
    }

    /** Each run of a parameterized class brings new descriptors for its methods. */
    private void registered(Object descriptor) throws ReflectiveOperationException {
        Node parent = nodes.get(parentOf(descriptor));
        if (parent != null && !parent.test && !nodes.containsKey(descriptor)) {
            Node node = new Node(descriptor, parent);
            session.rankTests(node.tests, false, null);
            sort(node, false);
            register(node);
        }
    }

    private void started(Node node) throws ReflectiveOperationException {
        if (node == null) {
            return;
        }
        String id = call(node.descriptor, "getUniqueId").toString();
        if (node.test) {
            session.recorder.openTest(node, node.parent, node.name, id);
        } else if (node.parent != null) {
            session.recorder.openScope(node, node.parent, node.name, session.planned(node.tests));
        } else {
            Matcher suite = Pattern.compile("\\[suite:([^\\]]+)\\]").matcher(id);
            session.recorder.openScope(node, null, suite.find() ? suite.group(1) : "", session.planned(node.tests));
        }
    }

    private void finished(Object descriptor, Object result) throws ReflectiveOperationException {
        Node own = nodes.remove(descriptor);
        Node node = own;
        for (Object above = descriptor; node == null && above != null; node = nodes.get(above)) {
            above = parentOf(above);
        }
        if (node == null || own == null && !node.test) {
            return;
        }
        String status = call(result, "getStatus").toString();
        if (status.equals("FAILED")) {
            Optional<Throwable> thrown = call(result, "getThrowable");
            session.recorder.fail(node, thrown.orElseGet(AssertionError::new));
        } else if (status.equals("ABORTED")) {
            node.aborted = true;
        } else if (Reflect.<Boolean>call(descriptor, "isTest")) {
            node.completed = true;
        }
        if (own != null) {
            if (node.aborted && !node.completed) {
                session.recorder.abort(node);
            }
            session.recorder.close(node);
        }
    }

    private static Object parentOf(Object descriptor) throws ReflectiveOperationException {
        return Reflect.<Optional<?>>call(descriptor, "getParent").orElse(null);
    }
}
