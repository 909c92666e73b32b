package redfirst.record;

import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.IdentityHashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.regex.Pattern;
import org.objectweb.asm.Opcodes;
import org.objectweb.asm.Type;
import org.objectweb.asm.tree.AbstractInsnNode;
import org.objectweb.asm.tree.ClassNode;
import org.objectweb.asm.tree.FieldInsnNode;
import org.objectweb.asm.tree.FieldNode;
import org.objectweb.asm.tree.InsnList;
import org.objectweb.asm.tree.InsnNode;
import org.objectweb.asm.tree.JumpInsnNode;
import org.objectweb.asm.tree.LdcInsnNode;
import org.objectweb.asm.tree.MethodInsnNode;
import org.objectweb.asm.tree.MethodNode;
import org.objectweb.asm.tree.VarInsnNode;
import redfirst.boot.Fills;
import redfirst.code.Blocks;

/**
 * Finds where a class may keep a result for later calls, and makes those places report to {@link Fills}. A method may
 * do so if it tests a place and also stores there, or if it asks a wrapper that computes its value once.
 */
final class FillSites {
    private static final Pattern STORES = Pattern.compile("(put|add|set|offer|push|store|compareAnd|lazySet).*");
    private static final Pattern COMPUTES = Pattern.compile(".*[cC]ompute(IfAbsent)?|(update|accumulate)AndGet");
    private static final Pattern WRAPPERS =
            Pattern.compile(".*(Supplier|Provider|Lazy|Memo|ThreadLocal|ClassValue|Cache|Future|Initializer)[^/]*");
    private static final Pattern GETS = Pattern.compile("get(Value|Unchecked|Object|AsInt|AsLong)?|join|orElseSet");
    private static final int LONGEST_GETTER = 8;
    /** A number that stands farther from a branch is most likely not what it tests. */
    private static final int NEAR = 4;

    /** An instruction that gets at a place. If the place is an object's, that object is on top of the stack. */
    private static final class Access {
        final String place;
        /** The class of that object, or null. */
        final String holder;
        final AbstractInsnNode at;

        Access(String place, String holder, AbstractInsnNode at) {
            this.place = place;
            this.holder = holder;
            this.at = at;
        }
    }

    /** What one method does with places. */
    private static final class Found {
        final List<Access> tests = new ArrayList<>();
        final List<Access> stores = new ArrayList<>();
        /** Each call to a wrapper, with the access to that wrapper. */
        final Map<AbstractInsnNode, Access> wrapped = new IdentityHashMap<>();
        final List<MethodNode> callees = new ArrayList<>();
    }

    private final ClassNode type;
    private final Map<String, MethodNode> methods = new HashMap<>();
    private final Map<MethodNode, Blocks> code;
    private final Map<MethodNode, Found> found = new IdentityHashMap<>();
    private final Set<String> tested = new HashSet<>();

    /** {@code code} has the methods to look at, as they are before any probe is added. */
    FillSites(ClassNode type, Map<MethodNode, Blocks> code) {
        this.type = type;
        this.code = code;
        for (MethodNode method : code.keySet()) {
            methods.put(method.name + method.desc, method);
        }
        for (MethodNode method : code.keySet()) {
            found.put(method, method.name.equals("<clinit>") ? new Found() : read(code.get(method)));
        }
        for (Map.Entry<MethodNode, Found> each : found.entrySet()) {
            List<Access> tests = each.getValue().tests;
            Set<String> stored = tests.isEmpty() ? null : storedBy(each.getKey());
            tests.removeIf(test -> !stored.contains(test.place));
            tests.forEach(test -> tested.add(test.place));
        }
    }

    void instrument(MethodNode method) {
        InsnList list = method.instructions;
        Found own = found.get(method);
        Set<String> untilReturn = new LinkedHashSet<>();
        for (Access test : own.tests) {
            list.insertBefore(test.at, look(test));
            untilReturn.add(test.place);
        }
        for (Access store : own.stores) {
            // Another class may be the one to test a static field.
            if (tested.contains(store.place) || store.at.getOpcode() == Opcodes.PUTSTATIC) {
                list.insertBefore(store.at, call("stores", store.place));
            }
        }
        for (Map.Entry<AbstractInsnNode, Access> each : own.wrapped.entrySet()) {
            Access wrapper = each.getValue();
            AbstractInsnNode start = wrapper.holder == null ? each.getKey() : wrapper.at;
            list.insertBefore(start, call("enter", wrapper.place));
            list.insertBefore(start, look(wrapper));
            list.insert(each.getKey(), call("leave", wrapper.place));
            list.insertBefore(each.getKey(), call("stores", wrapper.place));
        }
        boolean makes = method.name.equals("<init>") && !(type.fields.isEmpty() && type.superName.startsWith("java/"));
        for (AbstractInsnNode node : code.get(method).instructions) {
            if (Blocks.returns(node.getOpcode())) {
                for (String place : untilReturn) {
                    list.insertBefore(node, call("leave", place));
                }
                if (makes) {
                    list.insertBefore(node, new VarInsnNode(Opcodes.ALOAD, 0));
                    list.insertBefore(node, new LdcInsnNode(Fills.number(type.name)));
                    list.insertBefore(node, invoke("made", "(Ljava/lang/Object;I)V"));
                }
            }
        }
        for (String place : untilReturn) {
            list.insert(call("enter", place));
        }
    }

    /** The places in which a method stores, itself or through others of its class. */
    private Set<String> storedBy(MethodNode method) {
        Set<String> places = new HashSet<>();
        for (FieldNode field : type.fields) {
            if ((field.access & (Opcodes.ACC_STATIC | Opcodes.ACC_FINAL | Opcodes.ACC_PRIVATE)) == Opcodes.ACC_STATIC) {
                places.add(type.name + "." + field.name); // Any class may set it.
            }
        }
        List<MethodNode> queue = new ArrayList<>();
        queue.add(method);
        for (int i = 0; i < queue.size(); i++) {
            Found each = found.get(queue.get(i));
            each.stores.forEach(store -> places.add(store.place));
            for (MethodNode callee : each.callees) {
                if (!queue.contains(callee)) {
                    queue.add(callee);
                }
            }
        }
        return places;
    }

    private Found read(Blocks blocks) {
        Found own = new Found();
        List<AbstractInsnNode> all = blocks.instructions;
        for (int i = 0; i < all.size(); i++) {
            AbstractInsnNode node = all.get(i);
            int opcode = node.getOpcode();
            FieldInsnNode field = fieldReadBy(node);
            if (field != null && isTested(blocks, i, field.desc.length() > 1 || field.desc.equals("Z"))) {
                own.tests.add(access(field, node));
            }
            if (opcode == Opcodes.PUTFIELD || opcode == Opcodes.PUTSTATIC) {
                own.stores.add(access((FieldInsnNode) node, node));
            } else if (opcode == Opcodes.AASTORE || opcode == Opcodes.IASTORE || opcode == Opcodes.LASTORE) {
                Access array = sourceOf(all, i, opcode == Opcodes.AASTORE ? "[L" : "[");
                if (array != null && (opcode == Opcodes.AASTORE || array.holder == null)) {
                    own.stores.add(new Access(array.place, null, node));
                }
            } else if (node instanceof MethodInsnNode) {
                readCall(blocks, i, own);
            }
        }
        return own;
    }

    private void readCall(Blocks blocks, int index, Found own) {
        MethodInsnNode call = (MethodInsnNode) blocks.instructions.get(index);
        if (call.owner.equals(type.name) && methods.containsKey(call.name + call.desc)) {
            own.callees.add(methods.get(call.name + call.desc));
            return;
        }
        boolean stores = STORES.matcher(call.name).matches();
        boolean wraps = COMPUTES.matcher(call.name).matches()
                || GETS.matcher(call.name).matches() && WRAPPERS.matcher(call.owner).matches();
        boolean isTested = !stores && !call.desc.endsWith("V") && isTested(blocks, index, true);
        if (!stores && !wraps && !isTested) {
            return;
        }
        Access target;
        if (call.getOpcode() == Opcodes.INVOKESTATIC) {
            boolean mayKeep = !call.owner.startsWith("java/") || call.owner.equals("java/lang/System");
            target = mayKeep ? new Access(call.owner, null, call) : null;
        } else {
            target = sourceOf(blocks.instructions, index, call.owner.substring(call.owner.lastIndexOf('/') + 1) + ";");
        }
        if (target != null && stores) {
            own.stores.add(new Access(target.place, null, call));
        } else if (target != null) {
            boolean isClose = target.holder == null
                    || blocks.leaders.previousSetBit(index) <= blocks.instructions.indexOf(target.at);
            if (wraps && isClose) {
                own.wrapped.put(call, target);
            } else if (wraps) {
                own.stores.add(new Access(target.place, null, call));
            }
            if ((isTested || !isClose) && own.tests.stream().noneMatch(test -> test.at == target.at)) {
                own.tests.add(target);
            }
        }
    }

    /** Whether a branch may test the result of this instruction. Which of two numbers is greater is no such test. */
    private static boolean isTested(Blocks blocks, int index, boolean fromAfar) {
        int next = blocks.leaders.nextSetBit(index + 1);
        AbstractInsnNode last = blocks.instructions.get((next < 0 ? blocks.instructions.size() : next) - 1);
        int opcode = last.getOpcode();
        boolean orders = opcode >= Opcodes.IF_ICMPLT && opcode <= Opcodes.IF_ICMPLE;
        return last instanceof JumpInsnNode && opcode != Opcodes.GOTO && !orders && (fromAfar || next - index <= NEAR);
    }

    /** The field that an instruction reads, itself or by calling a getter of this class. */
    private FieldInsnNode fieldReadBy(AbstractInsnNode node) {
        if (node.getOpcode() == Opcodes.GETFIELD || node.getOpcode() == Opcodes.GETSTATIC) {
            return (FieldInsnNode) node;
        }
        MethodInsnNode call = node instanceof MethodInsnNode ? (MethodInsnNode) node : null;
        if (call != null && call.owner.equals(type.name) && call.desc.startsWith("()") && !call.desc.equals("()V")) {
            Blocks getter = code.get(methods.get(call.name + call.desc));
            int size = getter == null || getter.instructions.size() > LONGEST_GETTER ? 0 : getter.instructions.size();
            for (int i = 0; i < size; i++) {
                int opcode = getter.instructions.get(i).getOpcode();
                if (opcode == Opcodes.GETSTATIC
                        || opcode == Opcodes.GETFIELD && call.getOpcode() != Opcodes.INVOKESTATIC) {
                    return (FieldInsnNode) getter.instructions.get(i);
                }
            }
        }
        return null;
    }

    /** Where the nearest value of a type came from, if from a field or from a call that may give a lasting one. */
    private Access sourceOf(List<AbstractInsnNode> all, int index, String kind) {
        for (int i = index - 1; i >= 0; i--) {
            AbstractInsnNode node = all.get(i);
            FieldInsnNode field = fieldReadBy(node);
            if (field != null && (field.desc.endsWith(kind) || field.desc.startsWith(kind))) {
                return access(field, node);
            }
            MethodInsnNode call = node instanceof MethodInsnNode ? (MethodInsnNode) node : null;
            if (call != null && call.desc.endsWith(kind) && !call.owner.startsWith("java/")) {
                String result = Type.getReturnType(call.desc).getInternalName();
                if (result.endsWith("$Store")) {
                    return new Access(result, null, node); // JUnit's, which each extension asks for in its own way.
                }
                boolean isGlobal = call.getOpcode() == Opcodes.INVOKESTATIC && call.desc.startsWith("()");
                return isGlobal ? new Access(call.owner + "." + call.name, null, node) : null;
            }
        }
        return null;
    }

    /** A subclass gives an inherited field another owner, so an object's field goes by its name alone. */
    private static Access access(FieldInsnNode field, AbstractInsnNode at) {
        boolean isStatic = field.getOpcode() <= Opcodes.PUTSTATIC;
        return isStatic ? new Access(field.owner + "." + field.name, null, at)
                : new Access(field.name + " " + field.desc, field.owner, at);
    }

    private static InsnList look(Access access) {
        if (access.holder == null) {
            return call("looks", access.place);
        }
        InsnList list = new InsnList();
        list.add(new InsnNode(Opcodes.DUP));
        list.add(new LdcInsnNode(Fills.holder(access.holder)));
        list.add(new LdcInsnNode(Fills.number(access.place)));
        list.add(invoke("looks", "(Ljava/lang/Object;II)V"));
        return list;
    }

    private static InsnList call(String name, String place) {
        InsnList list = new InsnList();
        list.add(new LdcInsnNode(Fills.number(place)));
        list.add(invoke(name, "(I)V"));
        return list;
    }

    private static MethodInsnNode invoke(String name, String descriptor) {
        return new MethodInsnNode(Opcodes.INVOKESTATIC, "redfirst/boot/Fills", name, descriptor, false);
    }
}
