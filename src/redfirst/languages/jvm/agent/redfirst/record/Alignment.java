package redfirst.record;

import java.util.Arrays;
import java.util.List;
import org.objectweb.asm.Opcodes;
import org.objectweb.asm.tree.AbstractInsnNode;
import org.objectweb.asm.tree.JumpInsnNode;
import org.objectweb.asm.tree.MethodNode;
import org.objectweb.asm.tree.VarInsnNode;
import redfirst.code.Blocks;

/**
 * Finds a method's original instructions after JaCoCo has added its own. JaCoCo must see the class first,
 * as it matches its data to class files by checksum.
 */
final class Alignment {
    private static final int PROBE_LENGTH = 4;

    private Alignment() {}

    /** Returns the counterpart of each original instruction, or null if the method was changed in some other way. */
    static List<AbstractInsnNode> of(List<AbstractInsnNode> original, MethodNode changed) {
        List<AbstractInsnNode> code = new Blocks(changed).instructions;
        int array = code.size() == original.size() ? -1 : probeArray(code);
        AbstractInsnNode[] found = new AbstractInsnNode[original.size()];
        // Backwards, because the jumps that JaCoCo adds after a branch come before any of the method's own.
        int at = code.size() - 1;
        for (int i = found.length - 1; i >= 0; i--) {
            AbstractInsnNode wanted = original.get(i);
            while (at >= 0) {
                if (endsProbe(code, at, array)) {
                    at -= PROBE_LENGTH;
                } else if (code.get(at).getOpcode() == Opcodes.GOTO && wanted.getOpcode() != Opcodes.GOTO) {
                    at--;
                } else {
                    break;
                }
            }
            if (at < 0 || !matches(wanted, code.get(at))) {
                return null;
            }
            found[i] = code.get(at--);
        }
        return Arrays.asList(found);
    }

    private static boolean matches(AbstractInsnNode wanted, AbstractInsnNode node) {
        // JaCoCo inverts the branches that it probes.
        return wanted.getOpcode() == node.getOpcode() || wanted instanceof JumpInsnNode && node instanceof JumpInsnNode;
    }

    /** The local in which JaCoCo's prologue leaves its array. */
    private static int probeArray(List<AbstractInsnNode> code) {
        for (AbstractInsnNode node : code) {
            if (node.getOpcode() == Opcodes.ASTORE) {
                return ((VarInsnNode) node).var;
            }
        }
        return -1;
    }

    /** A probe is {@code array[n] = true}. */
    private static boolean endsProbe(List<AbstractInsnNode> code, int at, int array) {
        if (at < PROBE_LENGTH - 1 || code.get(at).getOpcode() != Opcodes.BASTORE) {
            return false;
        }
        AbstractInsnNode load = code.get(at - PROBE_LENGTH + 1);
        return load.getOpcode() == Opcodes.ALOAD && ((VarInsnNode) load).var == array;
    }
}
