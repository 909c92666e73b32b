package redfirst.code;

import java.util.List;
import java.util.Map;
import org.objectweb.asm.Opcodes;
import org.objectweb.asm.tree.AbstractInsnNode;
import org.objectweb.asm.tree.ClassNode;
import org.objectweb.asm.tree.FieldInsnNode;
import org.objectweb.asm.tree.MethodInsnNode;
import org.objectweb.asm.tree.MethodNode;
import org.objectweb.asm.tree.TypeInsnNode;
import org.objectweb.asm.tree.VarInsnNode;

/** Shares out a static initializer among the fields, so that an edit to one value concerns only its readers. */
final class Initializer {
    /** Among a field's uses: computing its value may fail or have effects, for all users of the class. */
    private static final String CALLS = "calls";
    private static final int NAME_AND_ORDINAL = 4;

    private final ClassNode type;
    private final Family family;
    private final Body body;

    Initializer(ClassNode type, Family family, Body body) {
        this.type = type;
        this.family = family;
        this.body = body;
    }

    /** Gives each field the instructions between the previous assignment and its own. */
    void addTo(Map<String, Unit> fields) {
        for (int start = 0, i = 0; i < body.steps.size(); i++) {
            AbstractInsnNode node = body.blocks.instructions.get(i);
            if (node.getOpcode() == Opcodes.PUTSTATIC && ((FieldInsnNode) node).owner.equals(type.name)) {
                String name = ((FieldInsnNode) node).name;
                if (fields.containsKey(name)) {
                    addValue(fields.get(name), start, i);
                } else if (name.equals(Definitions.VALUES)) {
                    body.ofFields.set(start, i + 1); // It lists the constants, and each of those is a field.
                }
                start = i + 1;
            }
        }
    }

    private void addValue(Unit field, int start, int end) {
        List<AbstractInsnNode> value = body.blocks.instructions.subList(start, end);
        boolean isConstant = field.traits.contains(Definitions.ORDERED) && value.size() > NAME_AND_ORDINAL
                && value.get(0) instanceof TypeInsnNode && value.get(value.size() - 1) instanceof MethodInsnNode;
        for (int i = start; i < end; i++) {
            field.line = body.lines.get(start);
            // A new constant shifts the ordinals of the others, and only those who ask for one can tell.
            if (!isConstant || i != start + NAME_AND_ORDINAL - 1) {
                field.step(body.steps.get(i), body.lines.get(i));
            }
        }
        if (isConstant && onlyStores((MethodInsnNode) value.get(value.size() - 1))) {
            value = value.subList(0, value.size() - 1);
        }
        if (value.stream().allMatch(Initializer::isInert)) {
            body.ofFields.set(start, end + 1);
            if (value.stream().anyMatch(node -> node instanceof MethodInsnNode && !isBoxing((MethodInsnNode) node))) {
                field.uses.add(CALLS);
            }
        }
    }

    /** Whether a constructor does nothing but keep its arguments. */
    private boolean onlyStores(MethodInsnNode call) {
        MethodNode constructor = call.name.equals("<init>") ? family.find(call.owner, call.name, call.desc) : null;
        if (constructor == null) {
            return call.owner.equals("java/lang/Enum");
        }
        for (AbstractInsnNode node : family.body(constructor).blocks.instructions) {
            int opcode = node.getOpcode();
            boolean isPlain = opcode <= Opcodes.ALOAD || opcode == Opcodes.PUTFIELD || opcode == Opcodes.RETURN;
            if (!isPlain && !(node instanceof MethodInsnNode && onlyStores((MethodInsnNode) node))) {
                return false;
            }
        }
        return true;
    }

    private static boolean isBoxing(MethodInsnNode call) {
        return call.owner.startsWith("java/lang/") && call.name.equals("valueOf") && call.desc.charAt(2) == ')';
    }

    /** Whether an instruction runs none of the project's code, and only helps to compute a value. */
    private static boolean isInert(AbstractInsnNode node) {
        int opcode = node.getOpcode();
        if (node instanceof MethodInsnNode) {
            MethodInsnNode call = (MethodInsnNode) node;
            return call.owner.startsWith("java/") && (call.name.equals("<init>") || !call.desc.endsWith("V"));
        }
        if (node instanceof FieldInsnNode) {
            return opcode == Opcodes.GETSTATIC && ((FieldInsnNode) node).owner.startsWith("java/");
        }
        boolean branches = opcode >= Opcodes.IFEQ && opcode <= Opcodes.RETURN || opcode >= Opcodes.IFNULL;
        return !branches && !(node instanceof VarInsnNode) && opcode != Opcodes.POP && opcode != Opcodes.POP2;
    }
}
