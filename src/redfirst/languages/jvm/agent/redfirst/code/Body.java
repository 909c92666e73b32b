package redfirst.code;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.BitSet;
import java.util.HashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import org.objectweb.asm.Handle;
import org.objectweb.asm.Opcodes;
import org.objectweb.asm.Type;
import org.objectweb.asm.tree.AbstractInsnNode;
import org.objectweb.asm.tree.ClassNode;
import org.objectweb.asm.tree.FieldInsnNode;
import org.objectweb.asm.tree.IincInsnNode;
import org.objectweb.asm.tree.IntInsnNode;
import org.objectweb.asm.tree.InvokeDynamicInsnNode;
import org.objectweb.asm.tree.JumpInsnNode;
import org.objectweb.asm.tree.LabelNode;
import org.objectweb.asm.tree.LdcInsnNode;
import org.objectweb.asm.tree.LineNumberNode;
import org.objectweb.asm.tree.LookupSwitchInsnNode;
import org.objectweb.asm.tree.MethodInsnNode;
import org.objectweb.asm.tree.MethodNode;
import org.objectweb.asm.tree.MultiANewArrayInsnNode;
import org.objectweb.asm.tree.TableSwitchInsnNode;
import org.objectweb.asm.tree.TryCatchBlockNode;
import org.objectweb.asm.tree.TypeInsnNode;
import org.objectweb.asm.tree.VarInsnNode;

/** One method's instructions, normalised: the same for any two compilations of the same statements. */
final class Body {
    /** Kotlin marks each copy of an inline function with a local variable of this name and the function's. */
    private static final String INLINE_MARK = "$i$f$";
    private static final Object[] SMALL_WIDE_CONSTANTS = {0L, 1L, 0F, 1F, 2F, 0D, 1D};

    final Blocks blocks;
    final List<String> steps = new ArrayList<>();
    final List<Integer> lines = new ArrayList<>();
    final List<MethodNode> lambdas = new ArrayList<>();
    final List<ClassNode> anonymous = new ArrayList<>();
    /** The classes that it needs without running them, as by reading a static field, with the blocks that do. */
    final Map<String, BitSet> statics = new HashMap<>();
    /** The classes that it names without making them initialize, as in a cast or a call on a mock. */
    final Map<String, BitSet> named = new HashMap<>();
    /** The instructions of a static initializer that count as a field's value, and not as its own. */
    final BitSet ofFields = new BitSet();
    /** Where its copies of inline functions came from: a block, a class and a line. */
    final Set<List<Object>> origins = new LinkedHashSet<>();
    int firstLine;
    int lastLine;

    private final Family family;
    private final MethodNode method;
    /** Each thing that it mentions, with the instructions that do. */
    private final Map<String, BitSet> uses = new HashMap<>();
    private final StringBuilder targets = new StringBuilder();
    private final BitSet copied = new BitSet();
    private int block = -1;

    Body(Family family, MethodNode method) {
        this.family = family;
        this.method = method;
        blocks = new Blocks(method);
        int line = 0;
        SourceMap.Origin origin = null;
        boolean isCopy = family.ownerOf(method).name.contains("$$inlined$");
        for (AbstractInsnNode node : method.instructions) {
            if (node instanceof LineNumberNode) {
                origin = family.sourceMap(method).originOf(((LineNumberNode) node).line);
                if (origin == null) {
                    line = ((LineNumberNode) node).line;
                    firstLine = firstLine == 0 ? line : Math.min(firstLine, line);
                    lastLine = Math.max(lastLine, line);
                }
            } else if (node.getOpcode() >= 0) {
                block += blocks.leaders.get(steps.size()) ? 1 : 0;
                copied.set(steps.size(), isCopy || origin != null);
                if (origin != null && !origin.owner.startsWith("kotlin")) {
                    origins.add(Arrays.<Object>asList(block, origin.owner, origin.line));
                }
                steps.add(spell(node));
                lines.add(line);
            }
        }
    }

    void addTo(Unit unit) {
        unit.declare(Definitions.declaration(method));
        Map<Integer, String> caught = new HashMap<>();
        for (TryCatchBlockNode handler : method.tryCatchBlocks) {
            int start = blocks.indexOf(handler.handler);
            caught.merge(start, "catch " + handler.type, String::concat);
            unit.shape(blocks.indexOf(handler.start) + "-" + blocks.indexOf(handler.end) + ">" + start);
        }
        for (int i = 0; i < steps.size(); i++) {
            if (i > 0 && blocks.leaders.get(i)) {
                unit.startBlock();
            }
            if (blocks.leaders.get(i)) {
                unit.place(lines.get(i));
            }
            if (!ofFields.get(i)) {
                unit.step(caught.getOrDefault(i, "") + steps.get(i), lines.get(i));
            }
            // An inlined body takes some local variables, and so renumbers the others.
            int type = blocks.instructions.get(i).getType();
            if (!copied.get(i) && type != AbstractInsnNode.VAR_INSN && type != AbstractInsnNode.IINC_INSN) {
                unit.own(steps.get(i));
            }
        }
        for (int i = 0; method.localVariables != null && i < method.localVariables.size(); i++) {
            String name = method.localVariables.get(i).name;
            if (name.startsWith(INLINE_MARK) && !name.equals(INLINE_MARK + method.name)) {
                unit.inlines.add(name.substring(INLINE_MARK.length()).split("\\\\")[0]);
            }
        }
        unit.shape(targets.toString());
        uses.forEach((use, instructions) -> {
            if (instructions.stream().anyMatch(index -> !ofFields.get(index))) {
                unit.uses.add(use);
            }
        });
    }

    private void use(String use) {
        uses.computeIfAbsent(use, key -> new BitSet()).set(steps.size());
    }

    private void name(String className) {
        String element = className.startsWith("[") ? className.replaceAll("^\\[+L?|;$", "") : className;
        if (!element.startsWith("java/") && element.length() > 1 && !element.equals(family.ownerOf(method).name)) {
            named.computeIfAbsent(element.replace('/', '.'), key -> new BitSet()).set(block);
            use(Text.packageUse(element));
        }
    }

    private String spell(AbstractInsnNode node) {
        Object constant = constantOf(node);
        if (constant instanceof Type && ((Type) constant).getSort() == Type.OBJECT) {
            touch(((Type) constant).getInternalName());
            name(((Type) constant).getInternalName());
        }
        if (constant != null) {
            family.definitions.constantsEqualTo(constant).forEach(this::use);
            return Text.literal(constant);
        }
        if (node instanceof TableSwitchInsnNode || node instanceof LookupSwitchInsnNode) {
            return spellSwitch(node);
        }
        return node.getOpcode() + " " + operands(node);
    }

    static Object constantOf(AbstractInsnNode node) {
        int opcode = node.getOpcode();
        if (opcode >= Opcodes.ICONST_M1 && opcode <= Opcodes.ICONST_5) {
            return opcode - Opcodes.ICONST_0;
        }
        if (opcode >= Opcodes.LCONST_0 && opcode <= Opcodes.DCONST_1) {
            return SMALL_WIDE_CONSTANTS[opcode - Opcodes.LCONST_0];
        }
        if (opcode == Opcodes.BIPUSH || opcode == Opcodes.SIPUSH) {
            return ((IntInsnNode) node).operand;
        }
        return node instanceof LdcInsnNode ? ((LdcInsnNode) node).cst : null;
    }

    private String operands(AbstractInsnNode node) {
        switch (node.getType()) {
            case AbstractInsnNode.INT_INSN:
                return String.valueOf(((IntInsnNode) node).operand);
            case AbstractInsnNode.VAR_INSN:
                return String.valueOf(((VarInsnNode) node).var);
            case AbstractInsnNode.IINC_INSN:
                return ((IincInsnNode) node).var + " " + ((IincInsnNode) node).incr;
            case AbstractInsnNode.TYPE_INSN:
                return type(((TypeInsnNode) node).desc, node.getOpcode() == Opcodes.NEW);
            case AbstractInsnNode.MULTIANEWARRAY_INSN:
                return type(((MultiANewArrayInsnNode) node).desc, false) + ((MultiANewArrayInsnNode) node).dims;
            case AbstractInsnNode.FIELD_INSN:
                return field((FieldInsnNode) node);
            case AbstractInsnNode.METHOD_INSN:
                MethodInsnNode call = (MethodInsnNode) node;
                if (call.itf) {
                    touch(call.owner); // A proxy may stand behind it, which runs none of the project's code.
                }
                return callee(call.owner, call.name, call.desc);
            case AbstractInsnNode.INVOKE_DYNAMIC_INSN:
                return dynamic((InvokeDynamicInsnNode) node);
            case AbstractInsnNode.JUMP_INSN:
                return jump(((JumpInsnNode) node).label);
            default:
                return "";
        }
    }

    private String type(String name, boolean created) {
        name(name);
        ClassNode member = family.classes.get(name);
        if (created && member != null && family.isFolded(member)) {
            anonymous.add(member);
        }
        return Text.unnumbered(name);
    }

    private void touch(String className) {
        if (!className.startsWith("java/")) {
            statics.computeIfAbsent(className.replace('/', '.'), key -> new BitSet()).set(block);
        }
    }

    private String field(FieldInsnNode field) {
        type(field.owner, field.name.equals("INSTANCE")); // Kotlin's lambdas that capture nothing.
        if (field.name.startsWith(EnumSwitches.PREFIX)) {
            return field.name;
        }
        String owner = field.owner.replace('/', '.');
        if (field.getOpcode() <= Opcodes.PUTSTATIC) {
            touch(field.owner);
        }
        if (!owner.startsWith("java.") && field.getOpcode() != Opcodes.PUTSTATIC) {
            use("." + Definitions.symbol(field.owner, field.name));
        }
        return Text.unnumbered(field.owner + "." + field.name + field.desc);
    }

    private String callee(String owner, String name, String descriptor) {
        MethodNode target = name.indexOf('$') < 0 ? null : family.find(owner, name, descriptor);
        if (target != null && Family.isLambda(target)) {
            lambdas.add(target);
            return "lambda" + Text.unnumbered(descriptor);
        }
        if (target != null && target != method && Family.isPlumbing(target)) {
            Body accessor = new Body(family, target);
            accessor.uses.keySet().forEach(this::use);
            accessor.named.keySet().forEach(type -> named.computeIfAbsent(type, key -> new BitSet()).set(block));
            accessor.statics.keySet().forEach(type -> statics.computeIfAbsent(type, key -> new BitSet()).set(block));
            return accessor.steps.toString();
        }
        if (name.equals("ordinal") && descriptor.equals("()I")) {
            use("." + Definitions.symbol(owner, Definitions.VALUES));
        }
        if (!owner.startsWith("java/")) {
            name(owner);
            use("." + Text.symbol(owner, name, descriptor));
            use(Text.packageUse(owner));
        }
        return Text.unnumbered(owner + "." + name + descriptor);
    }

    private String dynamic(InvokeDynamicInsnNode call) {
        StringBuilder text = new StringBuilder(call.name + Text.unnumbered(call.desc) + Text.of(call.bsm));
        for (Object argument : call.bsmArgs) {
            if (argument instanceof Handle && ((Handle) argument).getTag() >= Opcodes.H_INVOKEVIRTUAL) {
                Handle handle = (Handle) argument;
                text.append(callee(handle.getOwner(), handle.getName(), handle.getDesc()));
            } else {
                text.append(Text.of(argument));
            }
        }
        return text.toString();
    }

    private String jump(LabelNode label) {
        targets.append(blocks.blockOf(label)).append(' ');
        return blocks.indexOf(label) > steps.size() ? "on" : "back";
    }

    /** Both forms of switch are spelled alike, as the compiler picks one by how dense the keys happen to be. */
    private String spellSwitch(AbstractInsnNode node) {
        boolean table = node instanceof TableSwitchInsnNode;
        LabelNode otherwise = table ? ((TableSwitchInsnNode) node).dflt : ((LookupSwitchInsnNode) node).dflt;
        List<LabelNode> labels = table ? ((TableSwitchInsnNode) node).labels : ((LookupSwitchInsnNode) node).labels;
        Map<Integer, String> names = family.switches.keysOf(blocks.instructions.subList(0, steps.size()));
        Map<String, LabelNode> cases = new TreeMap<>();
        for (int i = 0; i < labels.size(); i++) {
            int key = table ? ((TableSwitchInsnNode) node).min + i : ((LookupSwitchInsnNode) node).keys.get(i);
            if (blocks.indexOf(labels.get(i)) != blocks.indexOf(otherwise)) {
                cases.put(names.getOrDefault(key, String.valueOf(key)), labels.get(i));
            }
        }
        cases.values().forEach(this::jump);
        return "switch " + cases.keySet() + jump(otherwise);
    }
}
