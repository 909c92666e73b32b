package redfirst.boot;

import java.util.Collections;
import java.util.IdentityHashMap;
import java.util.Map;

/** What patched methods of JUnit, the build tools and the JDK call. */
public final class Hooks {
    /** The part of the agent that acts on hooks. It never throws. */
    public interface Handler {
        Object handle(int hook, Object self, Object first, Object second);
    }

    public static volatile Handler handler;

    /** The class whose {@code suite()} method made each JUnit 3 suite, which the suite itself does not know. */
    public static final Map<Object, String> SUITES = Collections.synchronizedMap(new IdentityHashMap<>());

    private Hooks() {}

    public static void madeSuite(Object suite, String owner) {
        SUITES.put(suite, owner);
    }

    public static Object call(int hook, Object self, Object first, Object second) {
        return handler.handle(hook, self, first, second);
    }
}
