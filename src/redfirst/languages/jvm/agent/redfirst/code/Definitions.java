package redfirst.code;

import java.lang.reflect.Method;
import java.lang.reflect.Modifier;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeSet;
import org.objectweb.asm.Opcodes;
import org.objectweb.asm.Type;
import org.objectweb.asm.tree.ClassNode;
import org.objectweb.asm.tree.FieldNode;
import org.objectweb.asm.tree.MethodNode;

/** The parts of a class that are not code: its header, its fields with their initial values, and abstract methods. */
final class Definitions {
    /** The field in which the compiler lists an enum's constants. */
    static final String VALUES = "$VALUES";
    /** The core's word for a unit whose place among its like matters. */
    static final String ORDERED = "ordered";

    /** Leaves out ASM's own flags, of which "deprecated" can come from a comment. */
    private static final int FLAGS = 0xFFFF;

    private final Map<Object, List<String>> constants = new HashMap<>();

    static String symbol(String owner, String field) {
        return Text.simple(owner) + "#" + field;
    }

    /** The compiler copies constants into their users, so a user can be recognised only by the value. */
    void noteConstants(ClassNode type) {
        for (FieldNode field : type.fields) {
            if (field.value != null && !Arrays.asList(-1, 0, 1, 0L, 1L, 0F, 1F, 0D, 1D, "").contains(field.value)) {
                constants.computeIfAbsent(field.value, value -> new ArrayList<>()).add(symbol(type.name, field.name));
            }
        }
    }

    List<String> constantsEqualTo(Object value) {
        return constants.getOrDefault(value, Collections.emptyList());
    }

    static String declaration(MethodNode method) {
        return (method.access & FLAGS) + Text.of(new Object[] {
            method.visibleAnnotations, method.visibleParameterAnnotations, method.annotationDefault})
                + Text.of(method.visibleTypeAnnotations);
    }

    static String declaration(ClassNode type) {
        return (type.access & FLAGS)
                + Text.unnumbered(type.superName + type.interfaces + type.signature)
                + Text.of(type.visibleAnnotations);
    }

    private static String shape(FieldNode field) {
        return (field.access & FLAGS) + Text.unnumbered(field.name + field.desc + field.signature);
    }

    /** Whether a library may make an implementation of this interface, as Spring Data does of a repository. */
    private static boolean extendsInterface(ClassNode type) {
        boolean plain = (type.access & (Opcodes.ACC_INTERFACE | Opcodes.ACC_ANNOTATION)) == Opcodes.ACC_INTERFACE;
        return plain && type.interfaces.stream().anyMatch(name -> !name.startsWith("java/"));
    }

    static Unit bodiless(ClassNode type, MethodNode method, String name, String symbol) {
        Unit unit = new Unit(name, "definition", symbol);
        unit.step(declaration(method) + method.signature, 0);
        Annotations.markMethod(unit, type, method);
        if (extendsInterface(type)) {
            Annotations.markMember(unit, type, method.desc + method.signature, Annotations.flatten());
        }
        return unit;
    }

    /** What a test depends on that reflects on the class. */
    static Unit members(ClassNode type, String name) {
        Unit unit = new Unit(name + "#*", "shape", "");
        unit.declare(String.valueOf(Shapes.ofWhole(type)));
        return unit;
    }

    static Unit header(ClassNode type, String name) {
        Unit unit = new Unit(name, "definition", Text.simple(type.name));
        unit.declaration = Shapes.ofHeader(type);
        for (String parent : parentsOf(type)) {
            mentionParent(unit, parent);
        }
        unit.step(declaration(type), 0);
        for (FieldNode field : type.fields) {
            if ((field.access & (Opcodes.ACC_STATIC | Opcodes.ACC_SYNTHETIC)) == 0) {
                unit.step(shape(field) + Text.of(field.value), 0);
            }
        }
        if (Annotations.mention(unit, Annotations.flatten(type.visibleAnnotations)) || extendsInterface(type)) {
            unit.traits.add(Annotations.SIDE_EFFECTS);
        }
        Set<String> inherited = inheritedFromJdk(type);
        Set<String> members = new TreeSet<>();
        for (MethodNode method : type.methods) {
            if (inherited.contains(method.name + method.desc)) {
                members.add(method.name + method.desc);
            }
        }
        members.forEach(member -> unit.step(member, 0));
        return unit;
    }

    private static List<String> parentsOf(ClassNode type) {
        List<String> parents = new ArrayList<>(type.interfaces);
        parents.addAll(Arrays.asList("java/lang/Object", String.valueOf(type.superName)));
        return parents;
    }

    /** A parent is used as {@code .^pkg/Name}. One of the JDK's stands as {@code ^name} for each method to override. */
    private static void mentionParent(Unit header, String parent) {
        try {
            ClassLoader ofJdk = ClassLoader.getSystemClassLoader().getParent();
            Class<?> inJdk = Class.forName(parent.replace('/', '.'), false, ofJdk);
            List<Method> methods = new ArrayList<>(Arrays.asList(inJdk.getMethods()));
            for (Class<?> each = inJdk; each != null; each = each.getSuperclass()) {
                methods.addAll(Arrays.asList(each.getDeclaredMethods()));
            }
            for (Method method : methods) {
                int flags = method.getModifiers();
                if ((flags & (Modifier.PUBLIC | Modifier.PROTECTED)) != 0 && !Modifier.isFinal(flags)) {
                    header.uses.add("^" + method.getName());
                }
            }
        } catch (ClassNotFoundException notInJdk) {
            header.uses.add(".^" + parent);
            header.uses.add(Text.packageUse(parent));
        }
    }

    /** A new {@code equals} or {@code toString} replaces code that we do not record, so it counts in the header. */
    private static Set<String> inheritedFromJdk(ClassNode type) {
        Set<String> methods = new TreeSet<>();
        for (String parent : parentsOf(type)) {
            try {
                for (Method method : Class.forName(parent.replace('/', '.'), false, null).getMethods()) {
                    methods.add(method.getName() + Type.getMethodDescriptor(method));
                }
            } catch (ClassNotFoundException notInJdk) {
                continue;
            }
        }
        return methods;
    }

    static Iterable<Unit> fields(ClassNode type, Family family) {
        Map<String, Unit> units = new LinkedHashMap<>();
        for (FieldNode field : type.fields) {
            if ((field.access & Opcodes.ACC_SYNTHETIC) == 0) {
                String name = family.nameOf(type) + "#" + field.name;
                Unit unit = new Unit(name, "definition", symbol(type.name, field.name));
                unit.declaration = Shapes.of(field);
                if ((field.access & Opcodes.ACC_ENUM) != 0) {
                    unit.traits.add(ORDERED);
                }
                unit.declare(shape(field) + Text.of(field.visibleAnnotations) + Text.of(field.visibleTypeAnnotations)
                        + Text.of(field.value));
                Annotations.markMember(
                        unit, type, "", Annotations.flatten(field.visibleAnnotations, field.visibleTypeAnnotations));
                unit.step(Text.literal(field.value), 0); // Spelled as its copies are, so the core can match them.
                units.put(field.name, unit);
            }
        }
        MethodNode initializer = family.find(type.name, "<clinit>", "()V");
        if (initializer != null) {
            new Initializer(type, family, family.body(initializer)).addTo(units);
        }
        return units.values();
    }
}
