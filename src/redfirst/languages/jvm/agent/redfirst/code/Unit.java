package redfirst.code;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Set;
import java.util.TreeSet;

/** A method or a definition as it is being fingerprinted: the Java side of the core's {@code Unit}. */
final class Unit {
    final String name;
    final Set<String> uses = new TreeSet<>();
    /** The Kotlin inline functions that were copied into it. */
    final Set<String> inlines = new TreeSet<>();
    final Set<String> traits = new TreeSet<>();
    final List<Object> parts = new ArrayList<>();
    int line;
    long declaration;

    private final String kind;
    private final String symbol;
    private final List<Long> blocks = new ArrayList<>();
    private final List<Long> steps = new ArrayList<>();
    private final List<Integer> stepLines = new ArrayList<>();
    private final List<Integer> blockLines = new ArrayList<>();
    private long version;
    private long ownVersion;

    Unit(String name, String kind, String symbol) {
        this.name = name;
        this.kind = kind;
        this.symbol = symbol;
        blocks.add(0L);
    }

    int blockCount() {
        return blocks.size();
    }

    void startBlock() {
        blocks.add(0L);
    }

    /** Says where the latest block begins. */
    void place(int at) {
        blockLines.add(at);
    }

    /** Adds an instruction to the latest block. */
    void step(String text, int at) {
        steps.add(Text.hash(0, text) >>> 44);
        stepLines.add(at);
        declare(text);
    }

    /** Adds to the latest block something that is not an instruction, such as an annotation. */
    void declare(String text) {
        int last = blocks.size() - 1;
        blocks.set(last, Text.hash(blocks.get(last), text) >>> 33);
        shape(text);
    }

    /** Adds to the version alone. Jump targets go here, since an insertion shifts them in every other block. */
    void shape(String text) {
        version = Text.hash(version, text);
    }

    /** Adds to the fingerprint of what is not copied from an inline function. */
    void own(String text) {
        ownVersion = Text.hash(ownVersion, text);
    }

    long version() {
        return version >>> 12;
    }

    List<Object> toRow() {
        List<Object> inlined = inlines.isEmpty() ? null : Arrays.<Object>asList(ownVersion >>> 12, inlines);
        return Arrays.asList(name, kind, version(), line, blocks, steps, stepLines, symbol, uses, blockLines,
                parts, traits, "", inlined, 0, Arrays.asList(), Arrays.asList(), declaration);
    }
}
