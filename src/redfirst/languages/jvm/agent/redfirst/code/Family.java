package redfirst.code;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.BitSet;
import java.util.HashMap;
import java.util.HashSet;
import java.util.IdentityHashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import java.util.TreeSet;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.objectweb.asm.Opcodes;
import org.objectweb.asm.tree.AbstractInsnNode;
import org.objectweb.asm.tree.ClassNode;
import org.objectweb.asm.tree.InnerClassNode;
import org.objectweb.asm.tree.MethodNode;
import org.objectweb.asm.tree.TypeInsnNode;
import redfirst.util.Json;

/**
 * A top-level class with its nested classes, as units. Lambdas and anonymous classes are folded into the
 * method that creates them, since their names shift whenever another is added.
 */
final class Family {
    private static final Pattern TYPE = Pattern.compile("L([^;<:]+)[;<]");

    final Map<String, ClassNode> classes = new TreeMap<>();
    final EnumSwitches switches;
    final Definitions definitions = new Definitions();

    private final List<Unit> units = new ArrayList<>();
    private final Map<MethodNode, Body> bodies = new IdentityHashMap<>();
    /** For each method in a unit: the unit's index, and the family-wide indexes of its first block and the unit's. */
    private final Map<MethodNode, int[]> places = new IdentityHashMap<>();
    private final Map<String, Integer> headers = new HashMap<>();
    private final Map<String, String> bodyNames = new HashMap<>();
    private final Set<String> folded = new HashSet<>();
    private final Map<MethodNode, ClassNode> owners = new IdentityHashMap<>();
    private final Map<ClassNode, SourceMap> sourceMaps = new IdentityHashMap<>();
    private int blocksBefore;

    Family(List<ClassNode> members) {
        for (ClassNode member : members) {
            classes.put(member.name, member);
            member.methods.forEach(method -> owners.put(method, member));
        }
        switches = new EnumSwitches(members);
        for (ClassNode member : members) {
            definitions.noteConstants(member);
            noteBodies(member);
        }
        for (ClassNode member : classes.values()) {
            if (!isFolded(member)) {
                addClass(member);
            }
        }
        // What nothing here creates, such as a local class that is only named, stands alone.
        for (ClassNode member : classes.values()) {
            if (isFolded(member) && !folded.contains(member.name) && !EnumSwitches.isTable(member)) {
                addClass(member);
            }
        }
    }

    /** An enum constant's body is an anonymous class, but goes by the constant's name. */
    private void noteBodies(ClassNode type) {
        MethodNode initializer = (type.access & Opcodes.ACC_ENUM) == 0 ? null : find(type.name, "<clinit>", "()V");
        List<AbstractInsnNode> code = initializer == null ? new ArrayList<>() : new Blocks(initializer).instructions;
        for (int i = 0; i + 2 < code.size(); i++) {
            Object constant = Body.constantOf(code.get(i + 2));
            boolean creates = code.get(i).getOpcode() == Opcodes.NEW;
            ClassNode body = creates ? classes.get(((TypeInsnNode) code.get(i)).desc) : null;
            if (body != null && body.superName.equals(type.name) && constant instanceof String) {
                bodyNames.put(body.name, nameOf(type) + "$" + constant);
            }
        }
    }

    /** As users know the class. */
    String nameOf(ClassNode type) {
        return bodyNames.getOrDefault(type.name, type.name.replace('/', '.'));
    }

    boolean isFolded(ClassNode type) {
        return isAnonymous(type) && !bodyNames.containsKey(type.name);
    }

    static boolean isAnonymous(ClassNode type) {
        for (InnerClassNode inner : type.innerClasses) {
            if (inner.name.equals(type.name)) {
                return inner.innerName == null || inner.outerName == null;
            }
        }
        return false;
    }

    static boolean isLambda(MethodNode method) {
        boolean kotlins = (method.access & Opcodes.ACC_PRIVATE) != 0 && method.name.contains("$lambda");
        return kotlins || (method.access & Opcodes.ACC_SYNTHETIC) != 0 && method.name.startsWith("lambda$");
    }

    /** Whether the compiler made this method only to forward a call or reach a private member. */
    static boolean isPlumbing(MethodNode method) {
        return (method.access & Opcodes.ACC_SYNTHETIC) != 0
                && ((method.access & Opcodes.ACC_BRIDGE) != 0
                        || method.name.startsWith("access$")
                        || method.name.startsWith("$")
                        || method.name.equals("<init>") && !method.desc.equals(Text.unnumbered(method.desc)));
    }

    MethodNode find(String owner, String name, String descriptor) {
        if (classes.containsKey(owner)) {
            for (MethodNode method : classes.get(owner).methods) {
                if (method.name.equals(name) && method.desc.equals(descriptor)) {
                    return method;
                }
            }
        }
        return null;
    }

    ClassNode ownerOf(MethodNode method) {
        return owners.get(method);
    }

    SourceMap sourceMap(MethodNode method) {
        return sourceMaps.computeIfAbsent(ownerOf(method), SourceMap::new);
    }

    Body body(MethodNode method) {
        return bodies.computeIfAbsent(method, key -> new Body(this, key));
    }

    private void addClass(ClassNode type) {
        folded.add(type.name);
        String owner = nameOf(type);
        Iterable<Unit> fields = Definitions.fields(type, this);
        for (MethodNode method : type.methods) {
            if (!isLambda(method) && !isPlumbing(method)) {
                // The core takes a symbol that names its class for one that may override another.
                boolean virtual = (method.access & (Opcodes.ACC_STATIC | Opcodes.ACC_PRIVATE)) == 0
                        && !method.name.equals("<init>");
                String symbol = (virtual ? Text.simple(type.name) + "." : "")
                        + Text.symbol(type.name, method.name, method.desc);
                String name = owner + "#" + Annotations.nameOf(type, method) + method.desc;
                if (method.instructions.size() == 0) {
                    add(Definitions.bodiless(type, method, name, symbol));
                    continue;
                }
                Unit unit = new Unit(name, "function", symbol);
                unit.line = body(method).firstLine;
                fold(method, unit);
                Annotations.markMethod(unit, type, method);
                if (hasBridge(type, method)) {
                    unit.uses.add("overrides");
                }
                add(unit);
            }
        }
        headers.put(type.name, blocksBefore);
        add(Definitions.header(type, owner));
        add(Definitions.members(type, owner)); // The Python side finds it by its place after the header.
        fields.forEach(this::add);
    }

    /** The compiler adds one where a method overrides another that has another descriptor. */
    private static boolean hasBridge(ClassNode type, MethodNode method) {
        return type.methods.stream().anyMatch(m -> (m.access & Opcodes.ACC_BRIDGE) != 0 && m.name.equals(method.name));
    }

    private void add(Unit unit) {
        units.add(unit);
        blocksBefore += unit.blockCount();
    }

    private void fold(MethodNode method, Unit unit) {
        places.put(method, new int[] {units.size(), blocksBefore + unit.blockCount() - 1, blocksBefore});
        Body body = body(method);
        body.addTo(unit);
        for (MethodNode lambda : body.lambdas) {
            foldInner(lambda, unit);
        }
        for (ClassNode created : body.anonymous) {
            if (folded.add(created.name)) {
                unit.shape(Definitions.declaration(created));
                if (created.fields.stream().anyMatch(field -> (field.access & Opcodes.ACC_SYNTHETIC) == 0)) {
                    unit.shape(String.valueOf(Shapes.ofWhole(created)));
                }
                for (MethodNode member : created.methods) {
                    if (member.instructions.size() > 0 && !isLambda(member) && !isPlumbing(member)) {
                        unit.shape(member.name + Text.unnumbered(member.desc));
                        foldInner(member, unit);
                    }
                }
            }
        }
    }

    private void foldInner(MethodNode method, Unit unit) {
        if (!places.containsKey(method)) {
            unit.startBlock();
            fold(method, unit);
        }
    }

    Map<String, Object> toJson() {
        List<Object> rows = new ArrayList<>();
        for (Unit unit : units) {
            rows.add(unit.toRow());
        }
        Map<String, Object> facts = new LinkedHashMap<>();
        for (ClassNode type : classes.values()) {
            facts.put(type.name.replace('/', '.'), facts(type));
        }
        return Json.object("units", rows, "classes", facts);
    }

    /** What the Python side needs to read this class's probes and stack frames, and to list its tests. */
    private Map<String, Object> facts(ClassNode type) {
        List<Object> methods = new ArrayList<>();
        Map<String, List<Integer>> statics = new TreeMap<>();
        Map<String, List<Integer>> named = new TreeMap<>();
        List<Object> inlined = new ArrayList<>();
        List<Integer> onObjects = new ArrayList<>();
        for (MethodNode method : type.methods) {
            Body body = body(method);
            int[] place = places.getOrDefault(method, new int[] {-1, -1, -1});
            String name = Annotations.nameOf(type, method);
            methods.add(Arrays.asList(
                    name, place[0], place[1], place[2], body.blocks.count(), body.firstLine, body.lastLine));
            if (place[0] >= 0) {
                for (List<Object> origin : body.origins) {
                    inlined.add(Arrays.asList(place[1] + (Integer) origin.get(0), origin.get(1), origin.get(2)));
                }
                addBlocks(body.statics, place[1], statics);
                addBlocks(body.named, place[1], named);
                if ((method.access & Opcodes.ACC_STATIC) == 0 && !method.name.equals("<init>")) {
                    onObjects.add(place[1]);
                }
            }
        }
        Map<String, Object> facts = TestFacts.of(type);
        facts.putAll(Json.object("header", headers.getOrDefault(type.name, -1), "methods", methods));
        facts.putAll(Json.object("statics", statics, "named", named, "inlined", inlined, "on_objects", onObjects));
        facts.putAll(Json.object("holds", typesOfMembers(type), "target", type.version & 0xFFFF));
        return facts;
    }

    private static void addBlocks(Map<String, BitSet> found, int first, Map<String, List<Integer>> all) {
        found.forEach((owner, blocks) -> blocks.stream().forEach(block ->
                all.computeIfAbsent(owner, key -> new ArrayList<>()).add(first + block)));
    }

    /** The classes to which reflection on this one leads. */
    private static Set<String> typesOfMembers(ClassNode type) {
        StringBuilder text = new StringBuilder(String.valueOf(type.signature));
        type.fields.forEach(field -> text.append(field.desc).append(field.signature));
        type.methods.forEach(method -> text.append(method.desc).append(method.signature));
        Set<String> types = new TreeSet<>();
        for (Matcher found = TYPE.matcher(text); found.find(); ) {
            if (!found.group(1).startsWith("java/")) {
                types.add(found.group(1).replace('/', '.'));
            }
        }
        return types;
    }
}
