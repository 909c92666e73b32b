package redfirst.code;

import java.util.ArrayList;
import java.util.BitSet;
import java.util.IdentityHashMap;
import java.util.List;
import java.util.Map;
import org.objectweb.asm.Opcodes;
import org.objectweb.asm.tree.AbstractInsnNode;
import org.objectweb.asm.tree.JumpInsnNode;
import org.objectweb.asm.tree.LabelNode;
import org.objectweb.asm.tree.LookupSwitchInsnNode;
import org.objectweb.asm.tree.MethodNode;
import org.objectweb.asm.tree.TableSwitchInsnNode;
import org.objectweb.asm.tree.TryCatchBlockNode;

/** A method's basic blocks. A class's probes are numbered by method, in file order, and then by block. */
public final class Blocks {
    /** The real instructions, without labels, lines and frames. */
    public final List<AbstractInsnNode> instructions = new ArrayList<>();
    /** The indexes of the instructions that start a block. */
    public final BitSet leaders = new BitSet();

    private final Map<LabelNode, Integer> labels = new IdentityHashMap<>();

    public Blocks(MethodNode method) {
        for (AbstractInsnNode node = method.instructions.getFirst(); node != null; node = node.getNext()) {
            if (node instanceof LabelNode) {
                labels.put((LabelNode) node, instructions.size());
            } else if (node.getOpcode() >= 0) {
                instructions.add(node);
            }
        }
        leaders.set(0);
        for (TryCatchBlockNode handler : method.tryCatchBlocks) {
            leaders.set(indexOf(handler.handler));
        }
        for (int i = 0; i < instructions.size(); i++) {
            AbstractInsnNode node = instructions.get(i);
            int opcode = node.getOpcode();
            if (node instanceof JumpInsnNode) {
                leaders.set(indexOf(((JumpInsnNode) node).label));
            } else if (node instanceof TableSwitchInsnNode) {
                lead(((TableSwitchInsnNode) node).labels, ((TableSwitchInsnNode) node).dflt);
            } else if (node instanceof LookupSwitchInsnNode) {
                lead(((LookupSwitchInsnNode) node).labels, ((LookupSwitchInsnNode) node).dflt);
            } else if (!returns(opcode) && opcode != Opcodes.ATHROW && opcode != Opcodes.RET) {
                continue;
            }
            leaders.set(i + 1);
        }
        leaders.clear(instructions.size());
    }

    public static boolean returns(int opcode) {
        return opcode >= Opcodes.IRETURN && opcode <= Opcodes.RETURN;
    }

    public int count() {
        return leaders.cardinality();
    }

    int indexOf(LabelNode label) {
        return labels.get(label);
    }

    int blockOf(LabelNode label) {
        return leaders.get(0, indexOf(label)).cardinality();
    }

    private void lead(List<LabelNode> cases, LabelNode otherwise) {
        leaders.set(indexOf(otherwise));
        for (LabelNode label : cases) {
            leaders.set(indexOf(label));
        }
    }
}
