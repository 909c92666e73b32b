package redfirst.junit;

import static redfirst.util.Reflect.call;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.Comparator;
import java.util.Enumeration;
import java.util.IdentityHashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import redfirst.record.Launch;
import redfirst.util.Reflect;

/** Orders modules and test classes where Maven, Surefire, Gradle and Ant hand them out. */
final class BuildTools {
    private final Session session;
    private final List<Object> heldBack = new ArrayList<>();
    private volatile boolean releasing;

    BuildTools(Session session) {
        this.session = session;
    }

    Object handle(Hook hook, Object self, Object value) throws ReflectiveOperationException {
        switch (hook) {
            case MODULES:
                sortModules(value);
                return null;
            case SUREFIRE:
                return surefire(value);
            case COMPILE_ERROR:
                session.channel.send("compile_error");
                session.channel.flush();
                return null;
            case COVERAGE_GATE:
                return Boolean.TRUE.equals(session.channel.ask("coverage_gate")) ? null : self;
            case ANT:
                return ant(self, Collections.list((Enumeration<?>) value));
            case GRADLE_CLASS:
                // A worker gets its classes one by one, and would run JUnit 4's on arrival.
                boolean hold = !releasing && !value.getClass().getSimpleName().startsWith("Directory");
                return hold && heldBack.add(value) ? self : null;
            default:
                release(self);
                return null;
        }
    }

    /** Maven builds modules in this order, each after those that it depends on. */
    private void sortModules(Object projects) throws ReflectiveOperationException {
        List<String> first = session.firstModules();
        if (projects instanceof ArrayList && !first.get(0).isEmpty()) {
            Map<Object, Integer> ranks = new IdentityHashMap<>();
            for (Object project : (List<?>) projects) {
                int rank = first.indexOf(String.valueOf(Reflect.<Object>call(project, "getBasedir")));
                ranks.put(project, rank < 0 ? first.size() : rank);
            }
            ((List<?>) projects).sort(Comparator.comparing(ranks::get));
        }
    }

    private Object surefire(Object testsToRun) throws ReflectiveOperationException {
        List<Class<?>> classes = Arrays.asList(Reflect.<Class<?>[]>call(testsToRun, "getLocatedClasses"));
        if (classes.isEmpty()) {
            return testsToRun;
        }
        List<String> names = new ArrayList<>();
        classes.forEach(type -> names.add(type.getName()));
        ClassLoader loader = classes.get(0).getClassLoader();
        if (loader == ClassLoader.getSystemClassLoader()) {
            session.begin(); // This is the tests' own JVM, so the plan can heed its variables and properties.
        }
        List<String> classPath = Launch.classPath(loader);
        List<Class<?>> sorted = session.rankClasses(classes, names, classPath, true);
        try {
            return testsToRun.getClass().getConstructor(Set.class).newInstance(new LinkedHashSet<>(sorted));
        } catch (NoSuchMethodException beforeSurefire219) {
            return testsToRun.getClass().getConstructor(List.class).newInstance(sorted);
        }
    }

    private Object ant(Object task, List<?> tests) throws ReflectiveOperationException {
        List<String> names = new ArrayList<>();
        for (Object test : tests) {
            names.add(call(test, "getName"));
        }
        Object path = call(call(task, "getCommandline"), "getClasspath");
        List<String> classPath = Arrays.asList(path == null ? new String[0] : Reflect.<String[]>call(path, "list"));
        return Collections.enumeration(session.rankClasses(tests, names, classPath, true));
    }

    private void release(Object worker) throws ReflectiveOperationException {
        releasing = true;
        List<Object> classes = new ArrayList<>(heldBack);
        heldBack.clear();
        try {
            if (!classes.isEmpty()) {
                session.begin();
            }
            List<String> names = new ArrayList<>();
            for (Object definition : classes) {
                names.add(call(definition, "getTestClassName"));
            }
            classes = session.rankClasses(classes, names, Launch.classPath(ClassLoader.getSystemClassLoader()), false);
        } finally {
            for (Object definition : classes) {
                boolean recent = definition.getClass().getSimpleName().endsWith("Definition");
                call(worker, recent ? "processTestDefinition" : "processTestClass", definition);
            }
        }
    }
}
