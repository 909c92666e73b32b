package redfirst.junit;

import static redfirst.util.Reflect.call;

import java.util.Collections;
import java.util.Enumeration;
import java.util.IdentityHashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import redfirst.boot.Hooks;
import redfirst.util.Reflect;

/** JUnit 3.8, and tests in its style under JUnit 4. It cannot report a skip, so unwanted tests just do not run. */
final class Junit3 {
    private static final String CASE = "junit.framework.TestCase";
    private static final String SUITE = "junit.framework.TestSuite";

    private final Session session;

    Junit3(Session session) {
        this.session = session;
    }

    Object handle(Hook hook, Object self, Object first, Object second) throws ReflectiveOperationException {
        switch (hook) {
            case SUITE:
                return enter(self) ? null : self;
            case SUITE_DONE:
                session.recorder.close(self);
                return null;
            case CASE:
                Set<String> tests = testsOf(first);
                session.rankTests(tests, false, null);
                return session.reasonToSkip(tests) == null ? null : self;
            case CASE_STARTED:
                if (Reflect.isA(first, CASE)) {
                    session.recorder.openTest(first, null, nameOf(first), methodOf(first));
                }
                return null;
            case CASE_FAILED:
                session.recorder.fail(first, (Throwable) second);
                return null;
            default:
                session.recorder.close(first);
                return null;
        }
    }

    /** Read from the field, because a test class may override the getter, and calling that would count as a hit. */
    private static String methodOf(Object test) throws ReflectiveOperationException {
        Class<?> type = test.getClass();
        while (!type.getName().equals(CASE)) {
            type = type.getSuperclass();
        }
        return String.valueOf(Reflect.field(type, "fName").get(test));
    }

    private static String nameOf(Object test) throws ReflectiveOperationException {
        return test.getClass().getName() + "#" + Junit4.withoutParameters(methodOf(test));
    }

    private static List<?> childrenOf(Object test) throws ReflectiveOperationException {
        if (Reflect.isA(test, SUITE)) {
            return Collections.list(Reflect.<Enumeration<?>>call(test, "tests"));
        }
        boolean decorator = Reflect.isA(test, "junit.extensions.TestDecorator");
        return decorator ? Collections.singletonList(Reflect.<Object>call(test, "getTest")) : Collections.emptyList();
    }

    private static Set<String> testsOf(Object test) throws ReflectiveOperationException {
        Set<String> tests = new LinkedHashSet<>();
        if (Reflect.isA(test, CASE)) {
            tests.add(nameOf(test));
        } else if (Reflect.isA(test, "junit.framework.JUnit4TestAdapter")) {
            tests.addAll(Junit4.testsOf(call(test, "getDescription")));
        }
        for (Object child : childrenOf(test)) {
            tests.addAll(testsOf(child));
        }
        return tests;
    }

    /** Sorts a suite and opens its scope, unless none of it is to run. */
    private boolean enter(Object suite) throws ReflectiveOperationException {
        Set<String> tests = testsOf(suite);
        List<?> children = childrenOf(suite);
        String name = Reflect.isA(suite, SUITE) ? call(suite, "getName") : null;
        // JUnit names the suites that it collects after their class. Cases added one by one are a declared order.
        boolean handMade = false;
        for (Object child : children) {
            handMade |= Reflect.isA(child, CASE) && !child.getClass().getName().equals(name);
        }
        session.rankTests(tests, handMade && children.size() > 1, null);
        if (session.reasonToSkip(tests) != null) {
            return false;
        }
        String owner = Hooks.SUITES.getOrDefault(suite, name == null ? "" : name);
        session.recorder.openScope(suite, null, owner, session.planned(tests));
        if (Reflect.isA(suite, SUITE) && !handMade) {
            Map<Object, Integer> ranks = new IdentityHashMap<>();
            for (Object child : children) {
                ranks.put(child, session.rank(testsOf(child)));
            }
            List<?> held = (List<?>) Reflect.field(suite.getClass(), "fTests").get(suite);
            held.sort((one, other) -> Integer.compare(ranks.get(one), ranks.get(other)));
        }
        return true;
    }
}
