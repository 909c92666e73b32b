package redfirst.junit;

import static redfirst.util.Reflect.call;

import java.lang.reflect.Method;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.Map;
import java.util.Set;
import java.util.TreeSet;
import java.util.concurrent.ConcurrentHashMap;
import redfirst.boot.Probes;

/** Spring starts a context for the first test that wants it, and keeps it. Its start belongs to all that use it. */
final class Spring {
    static final String LOADER = "org/springframework/test/context/cache/DefaultCacheAwareContextLoaderDelegate";

    private final Session session;
    /** By the configuration under which Spring caches a context, the probe that its users hit. */
    private final Map<Object, Integer> probes = new ConcurrentHashMap<>();
    /** The probe and the time of each start under way. A context starts its parent. */
    private final ThreadLocal<Deque<long[]>> starts = ThreadLocal.withInitial(ArrayDeque::new);

    Spring(Session session) {
        this.session = session;
    }

    Object handle(Hook hook, Object value) throws ReflectiveOperationException {
        if (hook == Hook.CONTEXT_STARTED) {
            Probes.leaveShared();
            started(starts.get().pop(), value);
            return value;
        }
        int probe = probes.computeIfAbsent(value, configuration -> Probes.reserve(1));
        if (hook == Hook.CONTEXT_START) {
            session.channel.send("context", "probe", probe);
            starts.get().push(new long[] {probe, now()});
            Probes.enterShared("context " + probe);
        } else if (probe >= 0) {
            Probes.SEEN[probe] = 1;
        }
        return null;
    }

    private long now() {
        return System.nanoTime() - session.project.overhead.get();
    }

    private void started(long[] start, Object context) throws ReflectiveOperationException {
        String[] beans = call(context, "getBeanDefinitionNames");
        Set<String> types = new TreeSet<>();
        for (String bean : beans) {
            addOwn(typeOf(context, bean), types);
        }
        long nanos = now() - start[1];
        session.project.overhead.addAndGet(nanos);
        session.channel.send("context", "probe", start[0], "nanos", nanos, "beans", beans.length, "types", types);
    }

    /** Null if only making the bean would tell, or before Spring 5.2, which cannot promise not to make it. */
    private static Class<?> typeOf(Object context, String bean) {
        try {
            Method getType = context.getClass().getMethod("getType", String.class, boolean.class);
            return (Class<?>) getType.invoke(context, bean, false);
        } catch (ReflectiveOperationException unknown) {
            return null;
        }
    }

    private void addOwn(Class<?> type, Set<String> types) {
        if (type != null && session.project.has(type)) {
            types.add(type.getName());
        } else if (type != null) {
            addOwn(type.getSuperclass(), types);
            for (Class<?> implemented : type.getInterfaces()) {
                addOwn(implemented, types);
            }
        }
    }
}
