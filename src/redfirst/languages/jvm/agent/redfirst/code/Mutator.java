package redfirst.code;

import static org.objectweb.asm.Opcodes.*;

import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Paths;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import org.objectweb.asm.ClassReader;
import org.objectweb.asm.ClassWriter;
import org.objectweb.asm.Type;
import org.objectweb.asm.tree.AbstractInsnNode;
import org.objectweb.asm.tree.ClassNode;
import org.objectweb.asm.tree.FieldInsnNode;
import org.objectweb.asm.tree.IincInsnNode;
import org.objectweb.asm.tree.InsnList;
import org.objectweb.asm.tree.InsnNode;
import org.objectweb.asm.tree.JumpInsnNode;
import org.objectweb.asm.tree.LineNumberNode;
import org.objectweb.asm.tree.MethodInsnNode;
import org.objectweb.asm.tree.MethodNode;
import redfirst.util.Json;

/**
 * Bytecode mutants. None adds a branch, so a class's stack map frames stay valid.
 *
 * <p>Given {@code CLASS NUMBER OUTPUT}, it writes that mutant. Given nothing, it reads one family's class files
 * per line, and answers each with a line that lists the family's mutants.
 */
public final class Mutator {
    private static final String[] COMPARISONS = {"==", "!=", "<", ">=", ">", "<="};
    private static final String[] ARITHMETIC = {"+", "-", "*", "/", "%"};
    private static final int[] SWAPPED_ARITHMETIC = {1, 0, 3, 2, 2};
    private static final String[] BITWISE = {"<<", ">>", ">>>", "&", "|", "^"};
    private static final int[] SWAPPED_BITWISE = {1, 0, 0, 4, 3, 3};

    private final List<Mutant> mutants = new ArrayList<>();
    private MethodNode method;
    private int line;
    private int block;

    private final class Mutant {
        final MethodNode host = method;
        final int atLine = line;
        final int inBlock = block;
        final String operator;
        final String description;
        final Runnable edit;

        Mutant(String operator, String description, Runnable edit) {
            this.operator = operator;
            this.description = description;
            this.edit = edit;
        }
    }

    private Mutator(ClassNode type) {
        for (MethodNode candidate : type.methods) {
            if (candidate.instructions.size() > 0 && !isGenerated(type, candidate)) {
                method = candidate;
                mutateMethod(!Family.isAnonymous(type) && !Family.isLambda(method) && !method.name.equals("<init>"));
            }
        }
    }

    public static void main(String[] args) throws IOException {
        if (args.length == 3) {
            ClassNode type = read(args[0]);
            new Mutator(type).mutants.get(Integer.parseInt(args[1])).edit.run();
            ClassWriter writer = new ClassWriter(ClassWriter.COMPUTE_MAXS);
            type.accept(writer);
            Files.write(Paths.get(args[2]), writer.toByteArray());
            return;
        }
        BufferedReader input = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.US_ASCII));
        for (String request = input.readLine(); request != null; request = input.readLine()) {
            System.out.println(Json.write(list(Json.read(request))));
        }
    }

    private static ClassNode read(String file) throws IOException {
        ClassNode type = new ClassNode();
        new ClassReader(Files.readAllBytes(Paths.get(file))).accept(type, 0);
        return type;
    }

    /** Rows of file, number, the family's indexes of unit and block, operator, line and description. */
    @SuppressWarnings("unchecked")
    private static List<Object> list(List<String> files) throws IOException {
        List<ClassNode> classes = new ArrayList<>();
        for (String file : files) {
            classes.add(read(file));
        }
        Map<String, Map<String, List<List<Object>>>> facts =
                (Map<String, Map<String, List<List<Object>>>>) new Family(classes).toJson().get("classes");
        List<Object> rows = new ArrayList<>();
        for (int file = 0; file < files.size(); file++) {
            ClassNode type = classes.get(file);
            List<List<Object>> places = facts.get(type.name.replace('/', '.')).get("methods");
            List<Mutant> found = new Mutator(type).mutants;
            for (int number = 0; number < found.size(); number++) {
                Mutant mutant = found.get(number);
                List<Object> place = places.get(type.methods.indexOf(mutant.host));
                if ((Integer) place.get(1) >= 0) {
                    rows.add(Arrays.asList(files.get(file), number, place.get(1),
                            (Integer) place.get(2) + mutant.inBlock, mutant.operator, mutant.atLine,
                            mutant.description));
                }
            }
        }
        return rows;
    }

    private static boolean isGenerated(ClassNode type, MethodNode method) {
        boolean ofEnum = (type.access & ACC_ENUM) != 0
                && (method.name.equals("values") && method.desc.startsWith("()")
                        || method.name.equals("valueOf") && method.desc.startsWith("(Ljava/lang/String;)"));
        return ofEnum || method.name.equals("<clinit>") || Family.isPlumbing(method);
    }

    private void mutateMethod(boolean deletable) {
        Blocks blocks = new Blocks(method);
        int index = 0;
        line = 0;
        block = -1;
        for (AbstractInsnNode node : method.instructions) {
            if (node instanceof LineNumberNode) {
                line = ((LineNumberNode) node).line;
            } else if (node.getOpcode() >= 0) {
                block += blocks.leaders.get(index) ? 1 : 0;
                if (index++ == 0 && deletable) {
                    deleteBody(blocks.instructions);
                }
                if (node instanceof JumpInsnNode) {
                    mutateJump((JumpInsnNode) node);
                } else if (node instanceof MethodInsnNode) {
                    dropCall((MethodInsnNode) node);
                } else if (Blocks.returns(node.getOpcode())) {
                    changeReturn(node);
                } else {
                    swapArithmetic(node);
                }
            }
        }
    }

    private void deleteBody(List<AbstractInsnNode> instructions) {
        MethodNode host = method;
        Type result = Type.getReturnType(host.desc);
        int exit = result.getOpcode(IRETURN);
        int[] zeros = {ICONST_0, LCONST_0, FCONST_0, DCONST_0, ACONST_NULL};
        int[] body = exit == RETURN ? new int[] {exit} : new int[] {zeros[exit - IRETURN], exit};
        if (!Arrays.equals(body, instructions.stream().mapToInt(AbstractInsnNode::getOpcode).toArray())) {
            mutants.add(new Mutant("deletion", "delete the body", () -> {
                host.instructions = plain(body);
                host.tryCatchBlocks.clear();
                host.localVariables = null;
                host.visibleLocalVariableAnnotations = null;
                host.invisibleLocalVariableAnnotations = null;
            }));
        }
    }

    private void mutateJump(JumpInsnNode jump) {
        int opcode = jump.getOpcode();
        AbstractInsnNode before = jump.getPrevious();
        if (opcode == GOTO || opcode == JSR
                || before instanceof FieldInsnNode && ((FieldInsnNode) before).name.equals("$assertionsDisabled")) {
            return;
        }
        // Opposite jumps have neighbouring opcodes.
        int opposite = opcode >= IFNULL ? opcode ^ 1 : IFEQ + ((opcode - IFEQ) ^ 1);
        mutants.add(new Mutant("condition", "negate a condition", () -> jump.setOpcode(opposite)));
        int comparison = (opcode - IFEQ) % COMPARISONS.length;
        if (opcode <= IF_ICMPLE && comparison >= 2) {
            // The compiler usually jumps on the opposite of what the source says.
            int shifted = 7 - comparison;
            mutants.add(new Mutant("boundary", replacing(COMPARISONS[comparison ^ 1], COMPARISONS[shifted ^ 1]),
                    () -> jump.setOpcode(opcode - comparison + shifted)));
        }
    }

    private void swapArithmetic(AbstractInsnNode node) {
        int opcode = node.getOpcode();
        if (opcode >= IADD && opcode <= DREM) {
            swap(node, IADD, 4, ARITHMETIC, SWAPPED_ARITHMETIC);
        } else if (opcode >= ISHL && opcode <= LXOR) {
            swap(node, ISHL, 2, BITWISE, SWAPPED_BITWISE);
        } else if (opcode == IINC) {
            IincInsnNode step = (IincInsnNode) node;
            mutants.add(new Mutant("arithmetic", "reverse an increment", () -> step.incr = -step.incr));
        }
    }

    /** From {@code first} on, each operation has one opcode for each of {@code types} types. */
    private void swap(AbstractInsnNode node, int first, int types, String[] signs, int[] swapped) {
        int operation = (node.getOpcode() - first) / types;
        replace(node, "arithmetic", replacing(signs[operation], signs[swapped[operation]]),
                node.getOpcode() + (swapped[operation] - operation) * types);
    }

    private void dropCall(MethodInsnNode call) {
        if (call.desc.endsWith(")V") && !call.name.equals("<init>")) {
            Type[] arguments = Type.getArgumentTypes(call.desc);
            int[] pops = new int[arguments.length + (call.getOpcode() == INVOKESTATIC ? 0 : 1)];
            for (int i = 0; i < pops.length; i++) {
                pops[i] = i < arguments.length && arguments[arguments.length - 1 - i].getSize() == 2 ? POP2 : POP;
            }
            replace(call, "call", "drop the call of `" + call.name + "`", pops.length > 0 ? pops : new int[] {NOP});
        }
    }

    private void changeReturn(AbstractInsnNode exit) {
        int opcode = exit.getOpcode();
        if (method.desc.endsWith(")Z")) {
            replace(exit, "return", "return the opposite", ICONST_1, IXOR, opcode);
        } else if (opcode < ARETURN) {
            int[] ones = {ICONST_1, LCONST_1, FCONST_1, DCONST_1};
            replace(exit, "return", "return one more", ones[opcode - IRETURN], IADD + opcode - IRETURN, opcode);
        } else if (opcode == ARETURN && exit.getPrevious().getOpcode() != ACONST_NULL) {
            replace(exit, "return", "return null", POP, ACONST_NULL, opcode);
        }
    }

    private void replace(AbstractInsnNode node, String operator, String description, int... opcodes) {
        InsnList instructions = method.instructions;
        mutants.add(new Mutant(operator, description, () -> {
            instructions.insertBefore(node, plain(opcodes));
            instructions.remove(node);
        }));
    }

    private static InsnList plain(int... opcodes) {
        InsnList instructions = new InsnList();
        for (int opcode : opcodes) {
            instructions.add(new InsnNode(opcode));
        }
        return instructions;
    }

    private static String replacing(String old, String replacement) {
        return "replace `" + old + "` with `" + replacement + "`";
    }
}
