package redfirst.junit;

import static redfirst.util.Reflect.call;

import java.util.ArrayList;
import java.util.Collection;
import java.util.LinkedHashSet;
import java.util.List;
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

    Node(Object descriptor, Node parent) throws ReflectiveOperationException {
        this.descriptor = descriptor;
        this.parent = parent;
        Object source = Reflect.<Optional<?>>call(descriptor, "getSource").orElse(null);
        String kind = source == null ? "" : source.getClass().getSimpleName();
        String owner = parent == null ? "" : parent.name;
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
            List<?> segments = call(call(descriptor, "getUniqueId"), "getSegments");
            String type = call(segments.get(segments.size() - 1), "getType");
            boolean nested = type.startsWith("nested-class") && own.contains("$");
            name = nested ? owner + own.substring(own.lastIndexOf('$')) : type.endsWith("invocation") ? owner : own;
            test = false;
        } else {
            test = parent != null && Reflect.<Boolean>call(descriptor, "isTest");
            String label = test ? call(descriptor, "getDisplayName") : "";
            String group = owner.isEmpty() && test ? call(parent.descriptor, "getDisplayName") : owner;
            name = test ? group + "#" + label : owner;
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
}
