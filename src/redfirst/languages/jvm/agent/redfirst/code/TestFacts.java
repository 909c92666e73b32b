package redfirst.code;

import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import org.objectweb.asm.Opcodes;
import org.objectweb.asm.Type;
import org.objectweb.asm.tree.AnnotationNode;
import org.objectweb.asm.tree.ClassNode;
import org.objectweb.asm.tree.MethodNode;
import redfirst.util.Json;

/** What a class file says about tests: enough to list them before a runner has found them. */
final class TestFacts {
    private TestFacts() {}

    static Map<String, Object> of(ClassNode type) {
        List<String> parents = new ArrayList<>();
        if (type.superName != null) {
            parents.add(type.superName.replace('/', '.'));
        }
        type.interfaces.forEach(name -> parents.add(name.replace('/', '.')));
        Map<String, List<String>> marked = new LinkedHashMap<>();
        for (MethodNode method : type.methods) {
            boolean namedAsTest = method.name.startsWith("test") && method.desc.equals("()V");
            if ((method.visibleAnnotations != null || namedAsTest)
                    && (method.access & (Opcodes.ACC_STATIC | Opcodes.ACC_PRIVATE | Opcodes.ACC_SYNTHETIC)) == 0) {
                marked.put(Annotations.nameOf(type, method) + method.desc, names(method.visibleAnnotations));
            }
        }
        return Json.object(
                "parents", parents,
                "concrete", (type.access & Opcodes.ACC_ABSTRACT) == 0,
                "annotations", names(type.visibleAnnotations),
                "marked", marked);
    }

    /** Each annotation's class, and that name again with its value where the value is an enum or a class. */
    private static List<String> names(List<AnnotationNode> annotations) {
        List<String> names = new ArrayList<>();
        for (AnnotationNode annotation : annotations == null ? new ArrayList<AnnotationNode>() : annotations) {
            String name = Type.getType(annotation.desc).getClassName();
            names.add(name);
            Object value = annotation.values == null ? null : annotation.values.get(1);
            if (value instanceof String[]) {
                names.add(name + "=" + ((String[]) value)[1]);
            } else if (value instanceof Type) {
                names.add(name + "=" + ((Type) value).getClassName());
            }
        }
        return names;
    }
}
