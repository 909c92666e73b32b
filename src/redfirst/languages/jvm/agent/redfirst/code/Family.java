package redfirst.code;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.HashSet;
import java.util.IdentityHashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import org.objectweb.asm.Opcodes;
import org.objectweb.asm.tree.ClassNode;
import org.objectweb.asm.tree.InnerClassNode;
import org.objectweb.asm.tree.MethodNode;
import redfirst.util.Json;

/**
 * A top-level class with its nested classes, as units. Lambdas and anonymous classes are folded into the
 * method that creates them, since their names shift whenever another is added.
 */
final class Family {
    final Map<String, ClassNode> classes = new TreeMap<>();
    final EnumSwitches switches;
    final Definitions definitions = new Definitions();

    private final List<Unit> units = new ArrayList<>();
    private final Map<MethodNode, Body> bodies = new IdentityHashMap<>();
    /** For each method in a unit: the unit's index, and the family-wide indexes of its first block and the unit's. */
    private final Map<MethodNode, int[]> places = new IdentityHashMap<>();
    private final Map<String, Integer> headers = new HashMap<>();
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
        }
        for (ClassNode member : classes.values()) {
            if (!isAnonymous(member)) {
                addClass(member);
            }
        }
        // What nothing here creates, such as a local class that is only named, stands alone.
        for (ClassNode member : classes.values()) {
            if (isAnonymous(member) && !folded.contains(member.name) && !EnumSwitches.isTable(member)) {
                addClass(member);
            }
        }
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
        String owner = type.name.replace('/', '.');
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
                add(unit);
            }
        }
        headers.put(type.name, blocksBefore);
        add(Definitions.header(type));
        fields.forEach(this::add);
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
        List<Object> inlined = new ArrayList<>();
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
                body.statics.forEach((owner, blocks) -> blocks.stream().forEach(block ->
                        statics.computeIfAbsent(owner, key -> new ArrayList<>()).add(place[1] + block)));
            }
        }
        Map<String, Object> facts = TestFacts.of(type);
        facts.putAll(Json.object("header", headers.getOrDefault(type.name, -1), "methods", methods));
        facts.putAll(Json.object("statics", statics, "inlined", inlined, "target", type.version & 0xFFFF));
        return facts;
    }
}
