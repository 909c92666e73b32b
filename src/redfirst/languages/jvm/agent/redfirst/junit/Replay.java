package redfirst.junit;

import static redfirst.util.Reflect.call;

import java.lang.reflect.Array;
import java.lang.reflect.InvocationTargetException;
import java.util.Collections;
import java.util.List;
import java.util.Map;

/**
 * The selective runner. It runs a class for each stretch of the order that stays within one, while the hooks
 * sort that class and leave out its other tests. So every set-up runs as the framework itself would run it.
 */
public final class Replay {
    private static final String LAUNCHER = "org.junit.platform.launcher.";

    private final Map<String, String> parameters;
    private Object launcherSession;
    private Object launcher;

    private Replay(Map<String, String> parameters) {
        this.parameters = parameters;
    }

    @SuppressWarnings("unchecked")
    public static void run() throws ReflectiveOperationException {
        Session session = Installer.session;
        Map<String, Object> job = session.channel.ask("job");
        ((Map<String, String>) job.get("properties")).forEach(System::setProperty);
        Replay replay = new Replay((Map<String, String>) job.get("parameters"));
        for (Map<String, Object> stretch : (List<Map<String, Object>>) job.get("stretches")) {
            Map<String, Integer> ranks = (Map<String, Integer>) stretch.get("ranks");
            session.replay(ranks);
            session.begin();
            if (session.reasonToSkip(ranks.keySet()) != null) {
                break;
            }
            try {
                replay.runClass(load((String) stretch.get("class")), (Boolean) job.get("platform"));
            } catch (ReflectiveOperationException | LinkageError problem) {
                Throwable cause = problem instanceof InvocationTargetException ? problem.getCause() : problem;
                session.channel.notice("could not run " + stretch.get("class") + ": " + cause);
            }
        }
        replay.finish();
    }

    private static Class<?> load(String name) throws ClassNotFoundException {
        return Class.forName(name, false, ClassLoader.getSystemClassLoader());
    }

    private static boolean present(String name) {
        return ClassLoader.getSystemResource(name.replace('.', '/') + ".class") != null;
    }

    private void runClass(Class<?> type, boolean platform) throws ReflectiveOperationException {
        if (platform) {
            runOnPlatform(type);
        } else if (present("org.junit.runner.JUnitCore")) {
            Object core = load("org.junit.runner.JUnitCore").getConstructor().newInstance();
            Object request = call(load("org.junit.runner.Request"), "aClass", type);
            call(core, "run", request);
        } else {
            Object runner = load("junit.textui.TestRunner").getConstructor().newInstance();
            Object result = load("junit.framework.TestResult").getConstructor().newInstance();
            call(call(runner, "getTest", type.getName()), "run", result);
        }
    }

    private void runOnPlatform(Class<?> type) throws ReflectiveOperationException {
        if (launcher == null) {
            Class<?> factory = load(LAUNCHER + "core.LauncherFactory");
            // One session for the whole replay, as in a build, where the launcher has sessions.
            launcherSession = present(LAUNCHER + "LauncherSession") ? call(factory, "openSession") : null;
            launcher = launcherSession == null ? call(factory, "create") : call(launcherSession, "getLauncher");
        }
        Object selector = call(load("org.junit.platform.engine.discovery.DiscoverySelectors"), "selectClass", type);
        Object request = call(load(LAUNCHER + "core.LauncherDiscoveryRequestBuilder"), "request");
        call(request, "selectors", Collections.singletonList(selector));
        call(request, "configurationParameters", parameters);
        Object listeners = Array.newInstance(load(LAUNCHER + "TestExecutionListener"), 0);
        Object built = call(request, "build");
        call(launcher, "execute", built, listeners);
    }

    private void finish() throws ReflectiveOperationException {
        if (launcherSession != null) {
            call(launcherSession, "close");
        }
    }
}
