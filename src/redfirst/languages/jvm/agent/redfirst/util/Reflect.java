package redfirst.util;

import java.lang.instrument.Instrumentation;
import java.lang.reflect.AccessibleObject;
import java.lang.reflect.Field;
import java.lang.reflect.Member;
import java.lang.reflect.Method;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;

/** Calls into JUnit and the build tools by name, so that one agent serves all their versions and class loaders. */
public final class Reflect {
    /** Lets us open packages of named modules. */
    public static volatile Instrumentation instrumentation;

    private static final Found<Method> METHODS = new Found<>();
    private static final Found<Field> FIELDS = new Found<>();

    /** Each class's members that were asked for, by name. */
    private static final class Found<T> extends ClassValue<Map<String, T>> {
        @Override
        protected Map<String, T> computeValue(Class<?> type) {
            return new ConcurrentHashMap<>();
        }
    }

    private Reflect() {}

    /** Calls an instance method, or a static one if the target is a class. */
    @SuppressWarnings("unchecked")
    public static <T> T call(Object target, String name, Object... args) throws ReflectiveOperationException {
        Class<?> type = target instanceof Class ? (Class<?>) target : target.getClass();
        Method method = METHODS.get(type).get(name);
        if (method == null || !accepts(method, args)) {
            method = opened(find(type, name, args));
            METHODS.get(type).put(name, method);
        }
        return (T) method.invoke(target, args);
    }

    /** Finds a field by any of the names that it has had. */
    public static Field field(Class<?> owner, String... names) throws ReflectiveOperationException {
        Field known = FIELDS.get(owner).get(names[0]);
        if (known != null) {
            return known;
        }
        for (Class<?> type = owner; type != null; type = type.getSuperclass()) {
            for (Field field : type.getDeclaredFields()) {
                if (Arrays.asList(names).contains(field.getName())) {
                    FIELDS.get(owner).put(names[0], opened(field));
                    return field;
                }
            }
        }
        throw new NoSuchFieldException(owner.getName() + "." + names[0]);
    }

    public static boolean isA(Object value, String className) {
        for (Class<?> type = value.getClass(); type != null; type = type.getSuperclass()) {
            if (type.getName().equals(className)) {
                return true;
            }
        }
        return false;
    }

    /** Whether the loader of an object's class has another class. */
    public static boolean sees(Object value, String className) {
        try {
            return Class.forName(className, false, value.getClass().getClassLoader()) != null;
        } catch (ClassNotFoundException missing) {
            return false;
        }
    }

    private static Method find(Class<?> type, String name, Object[] args) throws NoSuchMethodException {
        List<Method> candidates = new ArrayList<>(Arrays.asList(type.getMethods()));
        for (Class<?> owner = type; ; owner = owner.getSuperclass()) {
            for (Method method : candidates) {
                if (method.getName().equals(name) && accepts(method, args)) {
                    return method;
                }
            }
            if (owner == null) {
                throw new NoSuchMethodException(type.getName() + "." + name);
            }
            candidates = Arrays.asList(owner.getDeclaredMethods());
        }
    }

    private static boolean accepts(Method method, Object[] args) {
        if (method.getParameterCount() != args.length) {
            return false;
        }
        for (int i = 0; i < args.length; i++) {
            if (!method.getParameterTypes()[i].isInstance(args[i])) {
                return false;
            }
        }
        return true;
    }

    private static <T extends AccessibleObject & Member> T opened(T member) throws ReflectiveOperationException {
        try {
            member.setAccessible(true);
        } catch (RuntimeException closed) {
            // Modules postdate the Java 8 API that the agent is compiled against.
            Class<?> owner = member.getDeclaringClass();
            Method moduleOf = Class.class.getMethod("getModule");
            Set<?> us = Collections.singleton(moduleOf.invoke(Reflect.class));
            Map<?, ?> opens = Collections.singletonMap(owner.getPackage().getName(), us);
            Set<?> none = Collections.emptySet();
            Map<?, ?> nothing = Collections.emptyMap();
            Object[] args = {moduleOf.invoke(owner), none, nothing, opens, none, nothing};
            find(Instrumentation.class, "redefineModule", args).invoke(instrumentation, args);
            member.setAccessible(true);
        }
        return member;
    }
}
