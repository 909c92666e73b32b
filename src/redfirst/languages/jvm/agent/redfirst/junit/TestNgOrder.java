package redfirst.junit;

import static redfirst.util.Reflect.call;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.Comparator;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import redfirst.util.Reflect;

/** The order of the methods of one TestNG {@code <test>}. Priorities and dependencies keep theirs. */
final class TestNgOrder {
    private final Session session;
    /** The names of the tests of each class. */
    private final Map<String, Set<String>> byClass = new LinkedHashMap<>();
    private final Map<String, Case> cases = new LinkedHashMap<>();
    /** The classes whose order among each other is declared. */
    private final Set<String> linked = new HashSet<>();
    private final boolean orderedByProject;

    private static final class Case {
        final String owner;
        final String name;
        final int priority;
        final List<String> groups;
        /** Patterns, of methods as {@code pkg.Class.method} and of groups. */
        final String[] afterMethods;
        final String[] afterGroups;
        final List<Case> needs = new ArrayList<>();

        Case(Object method) throws ReflectiveOperationException {
            owner = classOf(call(method, "getTestClass"));
            name = nameOf(method);
            priority = Reflect.<Integer>call(method, "getPriority");
            groups = Arrays.asList(Reflect.<String[]>call(method, "getGroups"));
            afterMethods = call(method, "getMethodsDependedUpon");
            afterGroups = call(method, "getGroupsDependedUpon");
        }
    }

    TestNgOrder(Session session, Object runner) throws ReflectiveOperationException {
        this.session = session;
        for (Object method : Reflect.<Object[]>call(runner, "getAllTestMethods")) {
            Case found = new Case(method);
            cases.putIfAbsent(found.name, found);
            byClass.computeIfAbsent(found.owner, key -> new LinkedHashSet<>()).add(found.name);
        }
        orderedByProject = isOrderedByProject(runner);
        session.rankTests(cases.keySet(), false, null);
        declareOrders();
    }

    static String classOf(Object testClass) throws ReflectiveOperationException {
        return Reflect.<Class<?>>call(testClass, "getRealClass").getName();
    }

    static String nameOf(Object method) throws ReflectiveOperationException {
        return classOf(call(method, "getTestClass")) + "#" + call(method, "getMethodName");
    }

    /** Whether it has an interceptor beside TestNG's own, or its XML file makes groups depend on each other. */
    private static boolean isOrderedByProject(Object runner) throws ReflectiveOperationException {
        List<?> interceptors = (List<?>) Reflect.field(runner.getClass(), "m_methodInterceptors").get(runner);
        Map<?, ?> groups = call(call(runner, "getCurrentXmlTest"), "getXmlDependencyGroups");
        return interceptors.size() > 1 || !groups.isEmpty();
    }

    private void declareOrders() throws ReflectiveOperationException {
        Set<String> whole = new HashSet<>();
        for (Case each : cases.values()) {
            findNeeds(each);
            if (orderedByProject || each.priority != 0) {
                linked.add(each.owner);
            }
            for (Case needed : each.needs) {
                Collections.addAll(needed.owner.equals(each.owner) ? whole : linked, each.owner, needed.owner);
            }
        }
        List<String> together = new ArrayList<>();
        for (Map.Entry<String, Set<String>> type : byClass.entrySet()) {
            if (linked.contains(type.getKey())) {
                together.addAll(type.getValue());
            } else if (whole.contains(type.getKey())) {
                session.rankTests(type.getValue(), true, null);
            }
        }
        session.keepOrder(together, "TestNG");
    }

    private void findNeeds(Case each) {
        for (String pattern : each.afterMethods) {
            // The pattern names the class that declares the method, which may be a parent.
            Case own = cases.get(each.owner + "#" + pattern.substring(pattern.lastIndexOf('.') + 1));
            if (own != null) {
                each.needs.add(own);
                if (pattern.equals(own.name.replace('#', '.'))) {
                    continue;
                }
            }
            for (Case other : cases.values()) {
                if (other.name.replace('#', '.').matches(pattern.replace("$", "\\$"))) {
                    each.needs.add(other);
                }
            }
        }
        for (String pattern : each.afterGroups) {
            for (Case other : cases.values()) {
                if (other.groups.stream().anyMatch(group -> group.equals(pattern) || group.matches(pattern))) {
                    each.needs.add(other);
                }
            }
        }
    }

    /** Whether TestNG's own order and choice of tests are already the wanted ones. */
    boolean changesNothing() {
        Set<Integer> ranks = new HashSet<>();
        cases.keySet().forEach(name -> ranks.add(rank(name)));
        return ranks.size() < 2 && !ranks.contains(Session.LEFT_OUT);
    }

    /** The tests that are to run: the planned ones, with all that they need. */
    private Set<String> wanted() {
        List<String> queue = session.planned(cases.keySet());
        Set<String> wanted = new HashSet<>(queue);
        for (int i = 0; i < queue.size(); i++) {
            cases.get(queue.get(i)).needs.stream().map(needed -> needed.name).filter(wanted::add).forEach(queue::add);
        }
        return wanted;
    }

    /** What an interceptor returns. TestNG puts that order above priorities, so they must be in it. */
    List<Object> arranged(List<?> instances) throws ReflectiveOperationException {
        Set<String> wanted = wanted();
        Map<String, int[]> classKeys = new LinkedHashMap<>();
        byClass.forEach((owner, tests) ->
                classKeys.put(owner, new int[] {session.rank(tests), linked.contains(owner) ? -1 : classKeys.size()}));
        Map<Object, Case> kept = new LinkedHashMap<>();
        for (Object instance : instances) {
            String name = nameOf(call(instance, "getMethod"));
            if (wanted.contains(name)) {
                kept.put(instance, cases.get(name));
            }
        }
        List<Object> sorted = new ArrayList<>(kept.keySet());
        if (!orderedByProject) {
            sorted.sort(Comparator.comparing(kept::get, Comparator.<Case>comparingInt(each -> each.priority)
                    .thenComparingInt(each -> classKeys.get(each.owner)[0])
                    .thenComparingInt(each -> classKeys.get(each.owner)[1])
                    .thenComparingInt(each -> rank(each.name))));
        }
        return sorted;
    }

    private int rank(String test) {
        return session.rank(Collections.singleton(test));
    }
}
