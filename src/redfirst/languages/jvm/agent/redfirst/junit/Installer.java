package redfirst.junit;

import java.lang.instrument.ClassFileTransformer;
import java.lang.instrument.Instrumentation;
import java.lang.reflect.InvocationTargetException;
import java.security.ProtectionDomain;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Properties;
import redfirst.boot.Hooks;
import redfirst.record.Inputs;
import redfirst.record.Launch;
import redfirst.util.Reflect;

/** Patches classes as they load, and passes each hook to the class that deals with it. */
public final class Installer implements ClassFileTransformer, Hooks.Handler {
    private static final Hook[] HOOKS = Hook.values();

    static Session session;

    private final Map<String, List<Hook>> hooksByClass = new HashMap<>();
    private final Platform platform = new Platform(session);
    private final Junit4 junit4 = new Junit4(session);
    private final Junit3 junit3 = new Junit3(session);
    private final TestNg testNg = new TestNg(session);
    private final Spring spring = new Spring(session);
    private final BuildTools tools = new BuildTools(session);

    private Installer() {
        for (Hook hook : HOOKS) {
            for (String owner : hook.owners) {
                hooksByClass.putIfAbsent(owner, new ArrayList<>());
                hooksByClass.get(owner).add(hook);
            }
        }
    }

    public static void install(Properties settings, Instrumentation instrumentation) {
        Reflect.instrumentation = instrumentation;
        Launch.noteStartingProperties();
        session = new Session(settings, instrumentation);
        Installer installer = new Installer();
        Hooks.handler = installer;
        // Transformers that can retransform run after those that cannot, so JaCoCo gets the untouched class.
        instrumentation.addTransformer(installer, true);
        session.start();
    }

    @Override
    public byte[] transform(ClassLoader loader, String name, Class<?> old, ProtectionDomain domain, byte[] bytes) {
        if (name == null || loader == Installer.class.getClassLoader()) {
            return null;
        }
        List<Hook> hooks = hooksByClass.get(name);
        byte[] patched = hooks == null ? null : patch(name, hooks, bytes);
        if (loader == null || !session.records) {
            return patched;
        }
        byte[] probed = session.project.instrument(loader, name, domain, patched == null ? bytes : patched);
        return probed == null ? patched : probed;
    }

    private byte[] patch(String name, List<Hook> hooks, byte[] bytes) {
        try {
            List<Hook> wanted = new ArrayList<>();
            for (Hook hook : hooks) {
                if (session.wants(hook)) {
                    wanted.add(hook);
                }
            }
            return wanted.isEmpty() ? null : Patcher.patch(bytes, wanted);
        } catch (RuntimeException problem) {
            session.channel.notice("could not hook into " + name.replace('/', '.') + ": " + problem);
            return null;
        }
    }

    @Override
    public Object handle(int number, Object self, Object first, Object second) {
        Hook hook = HOOKS[number];
        try {
            if (hook.input == null) {
                return dispatch(hook, self, first, second);
            }
            boolean isOfSelf = self != null && hook.when == Hook.When.ENTRY && hook != Hook.VARIABLE_IN_MAP;
            session.project.inputs.note(hook.input, isOfSelf ? self : first, first);
            return hook.when == Hook.When.EXIT ? first : null;
        } catch (Exception | LinkageError problem) {
            Throwable cause = problem instanceof InvocationTargetException ? problem.getCause() : problem;
            session.channel.notice("the hook in " + hook.owners.get(0).replace('/', '.') + " failed: " + cause);
            return hook.when == Hook.When.EXIT ? first : null;
        }
    }

    private Object dispatch(Hook hook, Object self, Object first, Object second) throws ReflectiveOperationException {
        switch (hook) {
            case CONNECT:
                session.awaitTurn();
                return null;
            case SPAWN:
                session.awaitTurn();
                session.project.inputs.note(Inputs.Kind.PROGRAM, self, null);
                session.leaveOutOf((ProcessBuilder) self);
                return null;
            case SPAWNED:
                session.project.programs.started((Process) first);
                return first;
            case FAILED:
            case ABORTED:
            case FINISHED:
                return junit4.handle(hook, self, first, second);
            case CASE_FAILED:
            case CASE_FINISHED:
                return junit3.handle(hook, self, first, second);
            case CONTEXT:
            case CONTEXT_START:
            case CONTEXT_STARTED:
                return session.records ? spring.handle(hook, first) : first;
            default:
                break;
        }
        // All other hooks begin something, which is the test's own business if a test does it.
        if (session.recorder.insideTest()) {
            return hook.when == Hook.When.EXIT ? first : null;
        }
        String owner = hook.owners.get(0);
        if (owner.startsWith("org/junit/run")) {
            return junit4.handle(hook, self, first, second);
        }
        if (owner.startsWith("org/testng/")) {
            return testNg.handle(hook, self, first);
        }
        if (owner.startsWith("org/junit/")) {
            return platform.handle(hook, self, first);
        }
        return owner.startsWith("junit/") ? junit3.handle(hook, self, first, second) : tools.handle(hook, self, first);
    }
}
