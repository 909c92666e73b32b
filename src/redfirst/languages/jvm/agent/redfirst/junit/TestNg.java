package redfirst.junit;

import static redfirst.util.Reflect.call;

import java.lang.reflect.Proxy;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import redfirst.util.Reflect;

/** TestNG, followed through its own listeners. It has no skip that spares a set-up, so unwanted tests are omitted. */
final class TestNg {
    private static final String[] LISTENERS = {"ITestListener", "IClassListener", "IConfigurationListener"};

    private final Session session;
    /** Each {@code <test>} that is running. */
    private final Map<Object, Follower> followers = new ConcurrentHashMap<>();

    TestNg(Session session) {
        this.session = session;
    }

    Object handle(Hook hook, Object self, Object first) throws ReflectiveOperationException {
        if (Boolean.getBoolean("testng.mode.dryrun")) {
            return null; // That is how the JUnit Platform's engine discovers tests.
        }
        switch (hook) {
            case NG_SUITE:
                session.begin();
                session.recorder.openScope(self, null, "", Collections.emptySet());
                return null;
            case NG_RUN:
                enter(self);
                return null;
            case NG_METHOD:
                Object runner = Reflect.field(self.getClass(), "m_testContext").get(self);
                return !followers.containsKey(runner) || followers.get(runner).admits(first) ? null : self;
            default:
                Follower follower = followers.remove(self);
                if (follower != null) {
                    follower.places.values().forEach(session.recorder::close);
                }
                session.recorder.close(self);
                return null;
        }
    }

    private void enter(Object runner) throws ReflectiveOperationException {
        TestNgOrder order;
        try {
            order = new TestNgOrder(session, runner);
        } catch (NoSuchFieldException | NoSuchMethodException tooOld) {
            session.channel.notice("TestNG is ordered and recorded only from version 6.10; these tests run as usual");
            return;
        }
        Follower follower = new Follower(runner);
        followers.put(runner, follower);
        session.recorder.openScope(runner, null, "", Collections.emptySet());
        call(runner, "addListener", listener(runner, follower::observe, LISTENERS));
        if (!order.changesNothing()) {
            Reaction arrange = (event, instances) -> order.arranged((List<?>) instances);
            call(runner, "addMethodInterceptor", listener(runner, arrange, "IMethodInterceptor"));
        }
    }

    private interface Reaction {
        Object to(String event, Object argument) throws ReflectiveOperationException;
    }

    private Object listener(Object runner, Reaction reaction, String... names) throws ClassNotFoundException {
        ClassLoader loader = runner.getClass().getClassLoader();
        Class<?>[] types = new Class<?>[names.length];
        for (int i = 0; i < names.length; i++) {
            types[i] = Class.forName("org.testng." + names[i], false, loader);
        }
        return Proxy.newProxyInstance(loader, types, (proxy, method, args) -> {
            if (method.getDeclaringClass() == Object.class) {
                return method.getName().equals("equals") ? proxy == args[0] : method.invoke(reaction);
            }
            try {
                return method.getName().equals("isEnabled") ? (Object) true : reaction.to(method.getName(), args[0]);
            } catch (ReflectiveOperationException | RuntimeException problem) {
                session.channel.notice("could not follow TestNG's events: " + problem);
                return args[0];
            }
        });
    }

    /** The class that a thread is in, which is also the token of that scope. */
    private static final class Place {
        final String owner;
        Object test;

        Place(String owner) {
            this.owner = owner;
        }
    }

    private final class Follower {
        final Map<Thread, Place> places = new ConcurrentHashMap<>();

        private final Object runner;
        /** By class, the failure of a set-up, for which TestNG only skips the tests. */
        private final Map<String, Throwable> brokenSetUps = new ConcurrentHashMap<>();

        Follower(Object runner) {
            this.runner = runner;
        }

        /** Called before a method's data provider and set-up. */
        boolean admits(Object method) throws ReflectiveOperationException {
            enterClass(call(method, "getTestClass"));
            return !session.stops(Collections.singleton(TestNgOrder.nameOf(method)));
        }

        private Place enterClass(Object testClass) throws ReflectiveOperationException {
            String owner = TestNgOrder.classOf(testClass);
            Place place = places.get(Thread.currentThread());
            if (place == null || !place.owner.equals(owner)) {
                session.recorder.close(place);
                place = new Place(owner);
                places.put(Thread.currentThread(), place);
                session.recorder.openScope(place, runner, owner, Collections.emptySet());
            }
            return place;
        }

        Object observe(String event, Object subject) throws ReflectiveOperationException {
            if (event.equals("onBeforeClass")) {
                enterClass(subject);
            } else if (event.equals("onConfigurationFailure")) {
                configurationFailed(subject);
            } else if (event.startsWith("onTest")) {
                follow(event, subject);
            }
            return null;
        }

        private void configurationFailed(Object result) throws ReflectiveOperationException {
            Throwable thrown = call(result, "getThrowable");
            Object method = call(result, "getMethod");
            Place place = places.get(Thread.currentThread());
            if (place != null && (Reflect.<Boolean>call(method, "isAfterMethodConfiguration")
                    || Reflect.<Boolean>call(method, "isAfterClassConfiguration"))) {
                session.recorder.fail(place, thrown);
            } else {
                brokenSetUps.putIfAbsent(place == null ? "" : place.owner, thrown);
            }
        }

        private void follow(String event, Object result) throws ReflectiveOperationException {
            Object method = call(result, "getMethod");
            Place place = enterClass(call(method, "getTestClass"));
            if (place.test == null) {
                place.test = new Object();
                String name = TestNgOrder.nameOf(method);
                session.recorder.openTest(place.test, place, name, name);
            }
            if (event.equals("onTestStart")) {
                return;
            }
            Throwable thrown = null;
            if (event.equals("onTestSkipped")) {
                thrown = brokenSetUps.getOrDefault(place.owner, brokenSetUps.get(""));
            } else if (event.equals("onTestFailure") || event.equals("onTestFailedWithTimeout")) {
                thrown = call(result, "getThrowable");
                thrown = thrown == null ? new AssertionError() : thrown;
            }
            if (thrown != null) {
                session.recorder.fail(place.test, thrown);
            } else if (event.equals("onTestSkipped")) {
                session.recorder.abort(place.test);
            }
            session.recorder.close(place.test);
            place.test = null;
        }
    }
}
