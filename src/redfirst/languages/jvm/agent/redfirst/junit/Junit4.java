package redfirst.junit;

import static redfirst.util.Reflect.call;

import java.util.ArrayList;
import java.util.Collection;
import java.util.Collections;
import java.util.IdentityHashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import redfirst.boot.Probes;
import redfirst.util.Reflect;

/** JUnit 4, on its own or under the Vintage engine. */
final class Junit4 {
    private final Session session;
    private final ThreadLocal<Boolean> skipping = new ThreadLocal<>();
    /** The children of each runner that lists them anew whenever it is asked. */
    private final Map<Object, Object> chosen = Collections.synchronizedMap(new IdentityHashMap<>());

    Junit4(Session session) {
        this.session = session;
    }

    Object handle(Hook hook, Object self, Object first, Object second) throws ReflectiveOperationException {
        switch (hook) {
            case BUILD_RUNNER:
                // Parameters and suite() methods are evaluated here, maybe long before the class runs.
                session.begin();
                Probes.enterSealed(((Class<?>) first).getName());
                return null;
            case RUNNER_BUILT:
                Probes.leaveShared();
                return first;
            case RUNNER:
                enter(self, first);
                return null;
            case CHILDREN:
                return chosen.getOrDefault(self, first);
            case RUNNER_DONE:
                chosen.remove(self);
                session.recorder.close(self);
                return null;
            case CHILD:
                return session.mayStop() && skip(self, first, testsOf(call(self, "describeChild", first)), second)
                        ? self : null;
            case STARTED:
                String name = nameOf(first);
                String token = tokenOf(first);
                session.rankTests(Collections.singleton(name), false, null);
                session.recorder.openTest(token, null, name, token);
                return null;
            case FAILED:
                session.recorder.fail(tokenOf(call(first, "getDescription")), call(first, "getException"));
                return null;
            case ABORTED:
                session.recorder.abort(tokenOf(call(first, "getDescription")));
                return null;
            case IGNORED:
                if (skipping.get() == null) {
                    session.begin();
                    session.recorder.skipped(nameOf(first));
                }
                return null;
            default:
                session.recorder.close(tokenOf(first));
                return null;
        }
    }

    /** Runners make a new description for each event, so its text must serve. */
    private static String tokenOf(Object description) throws ReflectiveOperationException {
        return call(description, "getDisplayName");
    }

    /** {@code Class#method} without any parameters, or just the class for a container. */
    static String nameOf(Object description) throws ReflectiveOperationException {
        String text = tokenOf(description);
        int open = text.lastIndexOf('(');
        if (open < 0 || !text.endsWith(")") || Reflect.<Boolean>call(description, "isSuite")) {
            return text;
        }
        return text.substring(open + 1, text.length() - 1) + "#" + withoutParameters(text.substring(0, open));
    }

    static String withoutParameters(String method) {
        for (int i = 1; i < method.length(); i++) {
            if (method.charAt(i) == '[' || method.charAt(i) == '(') {
                return method.substring(0, i).trim();
            }
        }
        return method;
    }

    static Set<String> testsOf(Object description) throws ReflectiveOperationException {
        Set<String> tests = new LinkedHashSet<>();
        for (Object child : Reflect.<Collection<?>>call(description, "getChildren")) {
            tests.addAll(testsOf(child));
        }
        String name = nameOf(description);
        if (name.contains("#")) {
            tests.add(name);
        }
        return tests;
    }

    private void enter(Object runner, Object notifier) throws ReflectiveOperationException {
        Collection<?> children = call(runner, "getFilteredChildren");
        // Describing is slow, and there may be thousands of sets of parameters, all with the same tests.
        boolean alike = Reflect.isA(runner, "org.junit.runners.Parameterized");
        Map<Object, Set<String>> below = new IdentityHashMap<>();
        Set<String> tests = new LinkedHashSet<>();
        for (Object child : children) {
            Set<String> own = alike && !tests.isEmpty() ? tests : testsOf(call(runner, "describeChild", child));
            below.put(child, own);
            if (own != tests) {
                tests.addAll(own);
            }
        }
        session.rankTests(tests, false, null);
        List<Object> kept = new ArrayList<>();
        for (Object child : Session.<Object>sorted(children, each -> alike ? 0 : session.rank(below.get(each)))) {
            if (!skip(runner, child, below.get(child), notifier)) {
                kept.add(child);
            }
        }
        String name = call(runner, "getName");
        // One set of parameters is named "[0]", and is no class.
        session.recorder.openScope(runner, null, name.startsWith("[") ? "" : name,
                kept.isEmpty() ? Collections.emptySet() : session.planned(tests));
        try {
            Reflect.field(runner.getClass(), "filteredChildren", "fFilteredChildren").set(runner, kept);
        } catch (NoSuchFieldException beforeJunit49) {
            chosen.put(runner, kept);
        }
    }

    /** Reports a child as ignored if none of its tests is to run, and says whether it did. */
    private boolean skip(Object runner, Object child, Set<String> tests, Object notifier)
            throws ReflectiveOperationException {
        if (session.reasonToSkip(tests) == null) {
            return false;
        }
        if (!session.replaying) {
            skipping.set(true);
            try {
                ignore(call(runner, "describeChild", child), notifier);
            } finally {
                skipping.remove();
            }
        }
        return true;
    }

    private static void ignore(Object description, Object notifier) throws ReflectiveOperationException {
        Collection<?> children = call(description, "getChildren");
        for (Object child : children) {
            ignore(child, notifier);
        }
        if (children.isEmpty()) {
            call(notifier, "fireTestIgnored", description);
        }
    }
}
