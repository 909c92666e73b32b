package redfirst.record;

import java.util.Arrays;
import java.util.HashSet;
import java.util.IdentityHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.objectweb.asm.ClassReader;
import org.objectweb.asm.ClassWriter;
import org.objectweb.asm.MethodTooLargeException;
import org.objectweb.asm.Opcodes;
import org.objectweb.asm.tree.AbstractInsnNode;
import org.objectweb.asm.tree.ClassNode;
import org.objectweb.asm.tree.FieldInsnNode;
import org.objectweb.asm.tree.FrameNode;
import org.objectweb.asm.tree.InsnList;
import org.objectweb.asm.tree.InsnNode;
import org.objectweb.asm.tree.IntInsnNode;
import org.objectweb.asm.tree.LabelNode;
import org.objectweb.asm.tree.LdcInsnNode;
import org.objectweb.asm.tree.MethodInsnNode;
import org.objectweb.asm.tree.MethodNode;
import org.objectweb.asm.tree.TryCatchBlockNode;
import redfirst.code.Annotations;
import redfirst.code.Blocks;

/**
 * Puts a probe at the start of each block. It adds no member, local or branch, so reflection sees nothing
 * and the stack map frames stay valid. Probes are numbered by the class on disk, even if another agent has
 * already changed the one being loaded.
 */
final class Instrumenter {
    static final String PROBES = "redfirst/boot/Probes";

    private final byte[] loaded;
    private final boolean untouched;
    private final ClassNode onDisk;
    private final Blocks[] blocks;
    /** Methods that would grow past the JVM's limit, and so get one probe only. */
    final Set<String> oversized = new HashSet<>();
    /** The probe of each method that has only one, which then stands for all its blocks. */
    final Set<Integer> entryOnly = new HashSet<>();

    Instrumenter(byte[] disk, byte[] loaded) {
        this.loaded = loaded;
        untouched = Arrays.equals(disk, loaded);
        onDisk = parse(disk);
        blocks = new Blocks[onDisk.methods.size()];
        for (int i = 0; i < blocks.length; i++) {
            blocks[i] = new Blocks(onDisk.methods.get(i));
        }
    }

    int probeCount() {
        int count = 0;
        for (Blocks method : blocks) {
            count += method.count();
        }
        return count;
    }

    byte[] instrument(int base) {
        for (ClassNode type = untouched ? onDisk : parse(loaded); ; type = parse(loaded)) {
            MethodNode[] methods = new MethodNode[blocks.length];
            Map<MethodNode, Blocks> plain = new IdentityHashMap<>();
            for (int i = 0; i < blocks.length; i++) {
                MethodNode method = type == onDisk ? onDisk.methods.get(i) : counterpart(type, onDisk.methods.get(i));
                if (method != null && method.instructions.size() > 0 && blocks[i].count() > 0) {
                    methods[i] = method;
                    plain.put(method, type == onDisk ? blocks[i] : new Blocks(method));
                }
            }
            FillSites fills = new FillSites(type, plain);
            for (int i = 0, id = base; i < blocks.length; id += blocks[i++].count()) {
                MethodNode method = methods[i];
                if (method == null) {
                    continue;
                }
                List<AbstractInsnNode> code = blocks[i].instructions;
                if (oversized.contains(method.name + method.desc)) {
                    code = null;
                } else if (type != onDisk) {
                    code = Alignment.of(code, method);
                }
                if (code == null) {
                    entryOnly.add(id);
                }
                probe(method, blocks[i], code, id);
                fills.instrument(method);
                if (method.name.equals("<clinit>") || Annotations.isCached(method)) {
                    recordApart(type, method);
                } else if (method.name.equals("suite") && method.desc.startsWith("()Ljunit/framework/")) {
                    nameSuite(type, method);
                }
            }
            try {
                ClassWriter writer = new ClassWriter(0);
                type.accept(writer);
                return writer.toByteArray();
            } catch (MethodTooLargeException tooLarge) {
                if (!oversized.add(tooLarge.getMethodName() + tooLarge.getDescriptor())) {
                    throw tooLarge;
                }
            }
        }
    }

    private static ClassNode parse(byte[] bytes) {
        ClassNode type = new ClassNode();
        new ClassReader(bytes).accept(type, 0);
        return type;
    }

    private static MethodNode counterpart(ClassNode type, MethodNode original) {
        for (MethodNode method : type.methods) {
            if (method.name.equals(original.name) && method.desc.equals(original.desc)) {
                return method;
            }
        }
        return null;
    }

    /** {@code code} holds this method's version of each original instruction, or is null if that is unknown. */
    private static void probe(MethodNode method, Blocks blocks, List<AbstractInsnNode> code, int first) {
        method.maxStack += 3;
        if (code == null) {
            method.instructions.insert(hit(first));
            return;
        }
        int id = first;
        for (int i = 0; i >= 0; i = blocks.leaders.nextSetBit(i + 1)) {
            AbstractInsnNode leader = code.get(i);
            if (leader.getOpcode() == Opcodes.NEW) {
                // Frames name an object under construction by the label of its NEW, so nothing may come between.
                method.instructions.insert(leader, hit(id++));
            } else {
                method.instructions.insertBefore(leader, hit(id++));
            }
        }
    }

    private static InsnList hit(int id) {
        InsnList probe = new InsnList();
        probe.add(new FieldInsnNode(Opcodes.GETSTATIC, PROBES, "SEEN", "[B"));
        probe.add(id <= Short.MAX_VALUE ? new IntInsnNode(Opcodes.SIPUSH, id) : new LdcInsnNode(id));
        probe.add(new InsnNode(Opcodes.ICONST_1));
        probe.add(new InsnNode(Opcodes.BASTORE));
        return probe;
    }

    private static MethodInsnNode call(String name, String descriptor) {
        return new MethodInsnNode(Opcodes.INVOKESTATIC, PROBES, name, descriptor, false);
    }

    private static void nameSuite(ClassNode type, MethodNode method) {
        for (AbstractInsnNode node : method.instructions.toArray()) {
            if (node.getOpcode() == Opcodes.ARETURN) {
                method.instructions.insertBefore(node, new InsnNode(Opcodes.DUP));
                method.instructions.insertBefore(node, new LdcInsnNode(type.name.replace('/', '.')));
                method.instructions.insertBefore(node, new MethodInsnNode(Opcodes.INVOKESTATIC,
                        "redfirst/boot/Hooks", "madeSuite", "(Ljava/lang/Object;Ljava/lang/String;)V", false));
            }
        }
    }

    /** Brackets a method that runs once, however it ends, so that its work is credited to all users of the class. */
    private static void recordApart(ClassNode type, MethodNode method) {
        InsnList code = method.instructions;
        for (AbstractInsnNode node : code.toArray()) {
            if (Blocks.returns(node.getOpcode())) {
                code.insertBefore(node, call("leaveShared", "()V"));
            }
        }
        LabelNode start = new LabelNode();
        LabelNode handler = new LabelNode();
        code.insert(start);
        code.insert(call("enterShared", "(Ljava/lang/String;)V"));
        code.insert(new LdcInsnNode(type.name.replace('/', '.')));
        code.add(handler);
        if ((type.version & 0xFFFF) >= Opcodes.V1_6) {
            code.add(new FrameNode(Opcodes.F_FULL, 0, new Object[0], 1, new Object[] {"java/lang/Throwable"}));
        }
        code.add(call("leaveShared", "()V"));
        code.add(new InsnNode(Opcodes.ATHROW));
        method.tryCatchBlocks.add(new TryCatchBlockNode(start, handler, handler, null));
    }
}
