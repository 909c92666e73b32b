package redfirst.record;

import java.net.URL;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import java.util.TreeSet;
import java.util.regex.Pattern;

/** Who stands between an input and the test: any of them may keep what it read, for later tests. */
final class Callers {
    /** Among the keepers, it stands for code that any test may enter. */
    static final int ANYONE = -1;

    enum Kind { JDK, AGENT, PROJECT, RUNNER, TOOL, LIBRARY }

    private static final String[] JDK = {"java.", "jdk.", "sun.", "com.sun.proxy."};
    private static final String[] RUNNERS = {
        "org.junit.", "junit.", "org.testng.", "org.opentest4j.", "org.apiguardian.",
    };
    private static final String[] TOOLS = {
        "org.apache.maven.", "org.codehaus.plexus.", "org.apache.tools.ant.", "org.gradle.", "worker.org.gradle.",
        "org.jacoco.", "net.bytebuddy.agent.",
    };

    /** The nearest class outside the JDK. */
    String nearest = "";
    Kind nearestKind = Kind.JDK;
    /** The probes of the libraries. */
    final Set<Integer> keepers = new TreeSet<>();
    /** The classes of the JDK that come before the nearest other, beginning with the one that has the hook. */
    final List<String> inJdk = new ArrayList<>();

    /** Reads stacks. It is much quicker than a stack trace, and gives the classes themselves. */
    static final class Finder extends SecurityManager {
        private final Project project;
        private final ClassValue<Kind> kinds = new ClassValue<Kind>() {
            @Override
            protected Kind computeValue(Class<?> type) {
                if (type.getName().startsWith("redfirst.")) {
                    return Kind.AGENT;
                }
                if (project.has(type) || Project.locationOf(type.getProtectionDomain()) != null) {
                    return project.has(type) ? Kind.PROJECT : kindOf(type.getName());
                }
                return Kind.JDK;
            }
        };

        Finder(Project project) {
            this.project = project;
        }

        Callers find() {
            Callers callers = new Callers();
            Class<?>[] stack = getClassContext();
            int start = 0;
            while (start < stack.length && kinds.get(stack[start]) == Kind.AGENT) {
                start++;
            }
            for (int i = start; i < stack.length; i++) {
                Kind kind = kinds.get(stack[i]);
                if (callers.nearestKind == Kind.JDK) {
                    callers.nearestKind = kind;
                    callers.nearest = stack[i].getName();
                    if (kind == Kind.JDK) {
                        callers.inJdk.add(callers.nearest);
                    }
                }
                if (kind == Kind.LIBRARY && stack[i] != stack[i - 1]) {
                    URL location = Project.locationOf(stack[i].getProtectionDomain());
                    callers.keepers.add(project.libraries.probeOf(location));
                } else if (kind != Kind.JDK && kind != Kind.LIBRARY) {
                    break;
                }
            }
            return callers;
        }
    }

    /** For a class that is not the project's. */
    static Kind kindOf(String name) {
        if (startsWithAny(name, JDK)) {
            return Kind.JDK;
        }
        return startsWithAny(name, RUNNERS) ? Kind.RUNNER : startsWithAny(name, TOOLS) ? Kind.TOOL : Kind.LIBRARY;
    }

    boolean hasInJdk(Pattern names) {
        for (String name : inJdk) {
            if (names.matcher(name).matches()) {
                return true;
            }
        }
        return false;
    }

    private static boolean startsWithAny(String name, String[] prefixes) {
        for (String prefix : prefixes) {
            if (name.startsWith(prefix)) {
                return true;
            }
        }
        return false;
    }
}
