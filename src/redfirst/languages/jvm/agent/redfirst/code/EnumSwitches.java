package redfirst.code;

import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.objectweb.asm.Opcodes;
import org.objectweb.asm.tree.AbstractInsnNode;
import org.objectweb.asm.tree.ClassNode;
import org.objectweb.asm.tree.FieldInsnNode;
import org.objectweb.asm.tree.MethodInsnNode;
import org.objectweb.asm.tree.MethodNode;

/**
 * Names the keys of switches on enums. javac numbers the constants in the order of their first use in the
 * file, so an edit to one switch would otherwise change the others.
 */
final class EnumSwitches {
    static final String PREFIX = "$SwitchMap$";

    private final Map<String, Map<Integer, String>> byEnum = new HashMap<>();

    EnumSwitches(List<ClassNode> classes) {
        for (ClassNode type : classes) {
            if (isTable(type)) {
                type.methods.forEach(this::read);
            }
        }
    }

    /** Whether this is the class that javac adds for switch tables and private constructors. */
    static boolean isTable(ClassNode type) {
        return (type.access & Opcodes.ACC_SYNTHETIC) != 0
                && type.methods.stream().allMatch(method -> method.name.equals("<clinit>"));
    }

    /** Reads statements of the form {@code table[Enum.CONSTANT.ordinal()] = key}. */
    private void read(MethodNode initializer) {
        List<AbstractInsnNode> code = new Blocks(initializer).instructions;
        for (int i = 3; i < code.size(); i++) {
            Object key = Body.constantOf(code.get(i - 1));
            if (code.get(i).getOpcode() == Opcodes.IASTORE
                    && key instanceof Integer
                    && code.get(i - 3) instanceof FieldInsnNode) {
                FieldInsnNode constant = (FieldInsnNode) code.get(i - 3);
                byEnum.computeIfAbsent(constant.owner, owner -> new HashMap<>()).put((Integer) key, constant.name);
            }
        }
    }

    /** The names of the keys of the switch that follows these instructions. */
    Map<Integer, String> keysOf(List<AbstractInsnNode> before) {
        int size = before.size();
        if (size >= 2
                && before.get(size - 1).getOpcode() == Opcodes.IALOAD
                && before.get(size - 2) instanceof MethodInsnNode) {
            return byEnum.getOrDefault(((MethodInsnNode) before.get(size - 2)).owner, Collections.emptyMap());
        }
        return Collections.emptyMap();
    }
}
