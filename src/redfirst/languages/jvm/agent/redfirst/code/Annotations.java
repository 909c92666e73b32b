package redfirst.code;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.regex.Pattern;
import org.objectweb.asm.Type;
import org.objectweb.asm.tree.AnnotationNode;
import org.objectweb.asm.tree.ClassNode;
import org.objectweb.asm.tree.MethodNode;

/** Frameworks act on annotations without running what they stand on, so those belong to all users of the class. */
public final class Annotations {
    /** The core's word for a unit whose presence has effects that no name leads to. */
    static final String SIDE_EFFECTS = "acts";

    private static final String TEST = "test";
    private static final String FEATURE = "Lorg/spockframework/runtime/model/FeatureMetadata;";
    /** These repeat what the class file says anyway, with line numbers. */
    private static final Pattern COMPILERS = Pattern.compile(
            "L(kotlin/Metadata|kotlin/.*Debug\\w+|org/spockframework/runtime/model/\\w+|scala/reflect/\\w+);");
    private static final Pattern INERT = Pattern.compile("L(java/lang|kotlin|groovy/transform)/\\w+;");
    private static final Pattern TESTS = Pattern.compile(".*(Test|/TestFactory|/TestTemplate|/Theory);");
    private static final Pattern CACHES = Pattern.compile(".*/(Cacheable|CacheResult|Memoized);");

    private Annotations() {}

    static boolean isCompilers(String descriptor) {
        return COMPILERS.matcher(descriptor).matches();
    }

    /** Whether a framework keeps the method's results, so that later calls do not enter it. */
    public static boolean isCached(MethodNode method) {
        return method.visibleAnnotations != null
                && method.visibleAnnotations.stream().anyMatch(each -> CACHES.matcher(each.desc).matches());
    }

    static boolean isTest(MethodNode method) {
        return method.name.startsWith(TEST) && method.desc.equals("()V") || flatten(method.visibleAnnotations).stream()
                .anyMatch(each -> TESTS.matcher(each.desc).matches() || each.desc.equals(FEATURE));
    }

    /** Notes what the annotations of a method mean. A test's concern only that test. */
    static void markMethod(Unit unit, ClassNode owner, MethodNode method) {
        List<AnnotationNode> all = flatten(method.visibleAnnotations, method.visibleParameterAnnotations,
                method.visibleTypeAnnotations);
        unit.declaration = Shapes.of(method);
        if (isTest(method)) {
            unit.uses.add(TEST);
            mention(unit, all);
        } else {
            markMember(unit, owner, Text.of(method.annotationDefault), all);
        }
    }

    /** {@code more} is whatever else a framework may read of the member. */
    static void markMember(Unit unit, ClassNode owner, String more, List<AnnotationNode> annotations) {
        if (mention(unit, annotations) || !more.isEmpty()) {
            unit.traits.add(SIDE_EFFECTS);
            long fingerprint = Text.hash(0, more + Text.of(annotations)) >>> 33;
            unit.parts.add(Arrays.asList(fingerprint, Collections.singleton(Text.simple(owner.name))));
        }
    }

    /** Makes the unit a user of these annotations and of the classes in them. Says whether any can have an effect. */
    static boolean mention(Unit unit, List<AnnotationNode> annotations) {
        boolean any = false;
        for (AnnotationNode annotation : annotations) {
            if (!isCompilers(annotation.desc) && !INERT.matcher(annotation.desc).matches()) {
                mentionValue(unit, annotation);
                any = true;
            }
        }
        return any;
    }

    private static void mentionValue(Unit unit, Object value) {
        if (value instanceof AnnotationNode) {
            Type type = Type.getType(((AnnotationNode) value).desc);
            unit.uses.add(Text.packageUse(type.getInternalName()));
            mentionValue(unit, type);
            mentionValue(unit, ((AnnotationNode) value).values);
        } else if (value instanceof Type) {
            unit.uses.add("." + Text.simple(((Type) value).getInternalName()));
        } else if (value instanceof List) {
            ((List<?>) value).forEach(item -> mentionValue(unit, item));
        }
    }

    /** The annotations in some lists, or arrays of lists, any of which may be null. */
    static List<AnnotationNode> flatten(Object... groups) {
        List<AnnotationNode> all = new ArrayList<>();
        for (Object group : groups) {
            if (group instanceof Object[]) {
                all.addAll(flatten((Object[]) group));
            } else if (group != null) {
                ((List<?>) group).forEach(item -> all.add((AnnotationNode) item));
            }
        }
        return all;
    }

    /** A method's name. Spock numbers a feature's methods by its place, so they go by its title instead. */
    static String nameOf(ClassNode owner, MethodNode method) {
        if (method.name.startsWith("$spock_feature_")) {
            String stem = method.name.replaceFirst("(?<=\\d)[a-z].*", "");
            for (MethodNode feature : owner.methods) {
                for (AnnotationNode annotation : flatten(feature.visibleAnnotations)) {
                    if (feature.name.equals(stem) && annotation.desc.equals(FEATURE)) {
                        Object title = annotation.values.get(annotation.values.indexOf("name") + 1);
                        return stem.equals(method.name) ? (String) title : title + "$" + method.name.replace(stem, "");
                    }
                }
            }
        }
        return method.name;
    }
}
