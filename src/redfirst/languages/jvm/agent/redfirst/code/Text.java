package redfirst.code;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.regex.Pattern;
import org.objectweb.asm.ConstantDynamic;
import org.objectweb.asm.Handle;
import org.objectweb.asm.Type;
import org.objectweb.asm.tree.AnnotationNode;

/** Spells constants and annotations without anything that the compiler numbers, and hashes the spelling. */
final class Text {
    private static final Pattern NUMBERED = Pattern.compile("\\$\\d+");

    private Text() {}

    /** Drops the numbers from the names of anonymous classes, lambdas and accessors. */
    static String unnumbered(String name) {
        return name.indexOf('$') < 0 ? name : NUMBERED.matcher(name).replaceAll("\\$");
    }

    static String simple(String className) {
        return className.substring(className.lastIndexOf('/') + 1);
    }

    /** What a unit is said to use when it names a class of this package. It leads to the jar that holds it. */
    static String packageUse(String className) {
        return "." + className.substring(0, className.lastIndexOf('/') + 1);
    }

    /** What callers know a method by. It has no dots, since the core matches on what follows the last. */
    static String symbol(String owner, String method, String descriptor) {
        return (method.startsWith("<") ? simple(owner) : "") + method + descriptor;
    }

    /** Spells a number by its value alone, since a constant's copies are widened to whatever type is needed. */
    static String literal(Object value) {
        boolean inexact = value instanceof Long && (long) ((Long) value).doubleValue() != (Long) value;
        return value instanceof Number && !inexact ? "=" + ((Number) value).doubleValue() : of(value);
    }

    static String of(Object value) {
        if (value instanceof Handle) {
            Handle handle = (Handle) value;
            return handle.getTag() + unnumbered(handle.getOwner() + "." + handle.getName() + handle.getDesc());
        }
        if (value instanceof Type) {
            return unnumbered(value.toString());
        }
        if (value instanceof ConstantDynamic) {
            ConstantDynamic constant = (ConstantDynamic) value;
            StringBuilder text = new StringBuilder(constant.getName()).append(of(constant.getBootstrapMethod()));
            for (int i = 0; i < constant.getBootstrapMethodArgumentCount(); i++) {
                text.append(of(constant.getBootstrapMethodArgument(i)));
            }
            return text.toString();
        }
        if (value instanceof AnnotationNode) {
            AnnotationNode annotation = (AnnotationNode) value;
            return Annotations.isCompilers(annotation.desc) ? "" : annotation.desc + of(annotation.values);
        }
        if (value instanceof Object[]) {
            return of(Arrays.asList((Object[]) value));
        }
        if (value instanceof List) {
            List<String> items = new ArrayList<>();
            for (Object item : (List<?>) value) {
                items.add(of(item));
            }
            return items.toString();
        }
        return value == null ? "" : value.getClass().getSimpleName() + ":" + value;
    }

    /** FNV-1a, continued from an earlier hash. */
    static long hash(long earlier, String text) {
        long hash = earlier ^ 0xcbf29ce484222325L;
        for (int i = 0; i < text.length(); i++) {
            hash = (hash ^ text.charAt(i)) * 0x100000001b3L;
        }
        return (hash ^ hash >>> 29) * 0xbf58476d1ce4e5b9L;
    }
}
