package redfirst.junit;

import static redfirst.util.Reflect.call;

import java.io.File;
import java.lang.annotation.Annotation;
import java.lang.reflect.Array;
import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Method;
import java.util.ArrayList;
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
                replay.run((List<String>) stretch.get("classes"), (Boolean) job.get("platform"));
            } catch (ReflectiveOperationException | LinkageError problem) {
                Throwable cause = problem instanceof InvocationTargetException ? problem.getCause() : problem;
                session.channel.notice("could not run " + stretch.get("classes") + ": " + cause);
            }
        }
        replay.finish();
        session.finish();
    }

    private static Class<?> load(String name) throws ClassNotFoundException {
        return Class.forName(name, false, ClassLoader.getSystemClassLoader());
    }

    private static boolean present(String name) {
        return ClassLoader.getSystemResource(name.replace('.', '/') + ".class") != null;
    }

    /** There are several classes only where their order among each other is declared. */
    private void run(List<String> names, boolean platform) throws ReflectiveOperationException {
        if (platform) {
            runOnPlatform(names);
        } else if (usesTestNg(load(names.get(0)))) {
            Class<?>[] types = new Class<?>[names.size()];
            for (int i = 0; i < types.length; i++) {
                types[i] = load(names.get(i));
            }
            Object testNg = load("org.testng.TestNG").getConstructor(boolean.class).newInstance(false); // No reports.
            call(testNg, "setTestClasses", (Object) types);
            call(testNg, "run");
        } else {
            runJunit(load(names.get(0)));
        }
    }

    private static boolean usesTestNg(Class<?> type) {
        List<Annotation> annotations = new ArrayList<>();
        if (present("org.testng.TestNG")) {
            Collections.addAll(annotations, type.getAnnotations());
            for (Method method : type.getMethods()) {
                Collections.addAll(annotations, method.getAnnotations());
            }
            for (Method method : type.getDeclaredMethods()) {
                Collections.addAll(annotations, method.getAnnotations());
            }
        }
        return annotations.stream().anyMatch(each -> each.annotationType().getName().startsWith("org.testng."));
    }

    private static void runJunit(Class<?> type) throws ReflectiveOperationException {
        if (present("org.junit.runner.JUnitCore")) {
            Object core = load("org.junit.runner.JUnitCore").getConstructor().newInstance();
            Object request = call(load("org.junit.runner.Request"), "aClass", type);
            call(core, "run", request);
        } else {
            Object runner = load("junit.textui.TestRunner").getConstructor().newInstance();
            Object result = load("junit.framework.TestResult").getConstructor().newInstance();
            call(call(runner, "getTest", type.getName()), "run", result);
        }
    }

    private void runOnPlatform(List<String> names) throws ReflectiveOperationException {
        if (launcher == null) {
            Class<?> factory = load(LAUNCHER + "core.LauncherFactory");
            // One session for the whole replay, as in a build, where the launcher has sessions.
            launcherSession = present(LAUNCHER + "LauncherSession") ? call(factory, "openSession") : null;
            launcher = launcherSession == null ? call(factory, "create") : call(launcherSession, "getLauncher");
        }
        Class<?> selecting = load("org.junit.platform.engine.discovery.DiscoverySelectors");
        List<Object> selectors = new ArrayList<>();
        for (String name : names) {
            String asFile = new File(name).isFile() ? "selectFile" : "selectClasspathResource";
            selectors.add(call(selecting, present(name) ? "selectClass" : asFile, name));
        }
        Object request = call(load(LAUNCHER + "core.LauncherDiscoveryRequestBuilder"), "request");
        call(request, "selectors", selectors);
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
