package redfirst.junit;

import static redfirst.util.Reflect.call;

import java.io.File;
import java.util.ArrayList;
import java.util.Collection;
import java.util.HashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import redfirst.util.Reflect;

/**
 * A descriptor of the JUnit Platform, under the name that we give it. A method is one test, whatever
 * invocations or dynamic tests it turns out to have.
 */
final class Node {
    final Object descriptor;
    final Node parent;
    /** A test's name or, for a container, its class. Empty for an engine. */
    final String name;
    final boolean test;
    final List<Node> children = new ArrayList<>();
    /** The names of all the tests at or below this node. */
    final Set<String> tests = new LinkedHashSet<>();
    /** Whether any invocation ran to its end, and whether any gave up on an assumption. */
    volatile boolean completed;
    volatile boolean aborted;
    /** The titles of the containers between its class or file and it. */
    private String trail = "";
    /** How often its engine has had each title, so that namesakes can be told apart. */
    private final Map<String, Integer> titles;

    Node(Object descriptor, Node parent) throws ReflectiveOperationException {
        this.descriptor = descriptor;
        this.parent = parent;
        Object source = Reflect.<Optional<?>>call(descriptor, "getSource").orElse(null);
        String kind = source == null ? "" : source.getClass().getSimpleName();
        List<?> segments = call(call(descriptor, "getUniqueId"), "getSegments");
        String type = call(segments.get(segments.size() - 1), "getType");
        boolean engine = parent == null || type.equals("engine");
        String owner = engine ? "" : parent.name;
        titles = engine ? new HashMap<>() : parent.titles;
        Collection<?> below = call(descriptor, "getChildren");
        if (Reflect.isA(descriptor, "org.junit.vintage.engine.descriptor.VintageTestDescriptor")) {
            Object description = call(descriptor, "getDescription");
            name = Junit4.nameOf(description);
            test = name.contains("#");
        } else if (kind.equals("MethodSource")) {
            name = (owner.isEmpty() ? call(source, "getClassName") : owner) + "#" + call(source, "getMethodName");
            test = true;
        } else if (kind.equals("ClassSource") && !Reflect.<Boolean>call(descriptor, "isTest")) {
            String own = call(source, "getClassName");
            // A nested class that two test classes inherit runs once in each.
            boolean nested = type.startsWith("nested-class") && own.contains("$");
            name = nested ? owner + own.substring(own.lastIndexOf('$')) : type.endsWith("invocation") ? owner : own;
            test = false;
        } else if (engine) {
            name = "";
            test = false;
        } else {
            test = Reflect.<Boolean>call(descriptor, "isTest");
            String title = parent.trail + call(descriptor, "getDisplayName");
            if (test) {
                String whole = (owner.isEmpty() ? call(parent.descriptor, "getDisplayName") : owner) + "#" + title;
                int count = titles.merge(whole, 1, Integer::sum);
                name = count == 1 ? whole : whole + " (" + count + ")";
            } else {
                name = owner.isEmpty() ? fileOf(source, kind) : owner;
                trail = name.equals(owner) ? title + " / " : "";
            }
        }
        if (test) {
            tests.add(name);
            return;
        }
        for (Object child : below) {
            Node node = new Node(child, this);
            children.add(node);
            tests.addAll(node.tests);
        }
        if (descriptor.getClass().getSimpleName().equals("ClassTemplateTestDescriptor")) {
            // A parameterized class gets its children only as it runs.
            for (Object child : (List<?>) Reflect.field(descriptor.getClass(), "childrenPrototypes").get(descriptor)) {
                tests.addAll(new Node(child, this).tests);
            }
        }
    }

    /** The file that holds a container's tests, such as a Cucumber feature, or nothing. */
    private static String fileOf(Object source, String kind) throws ReflectiveOperationException {
        if (kind.equals("FileSource")) {
            return new File("").getAbsoluteFile().toURI().relativize(call(source, "getUri")).getPath();
        }
        return kind.equals("ClasspathResourceSource") ? call(source, "getClasspathResourceName") : "";
    }
}
