package redfirst.code;

import java.util.HashMap;
import java.util.Map;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.objectweb.asm.tree.ClassNode;

/** Kotlin gives inlined code line numbers past the end of the file, and a table (JSR 45) of where it came from. */
final class SourceMap {
    private static final Pattern FILE = Pattern.compile("^\\+ (\\d+) .*\\n(.*)$", Pattern.MULTILINE);
    private static final Pattern LINES = Pattern.compile("^(\\d+)#(\\d+)(?:,(\\d+))?:(\\d+)$", Pattern.MULTILINE);

    /** A line of an inline function. */
    static final class Origin {
        final String owner;
        final int line;

        Origin(String owner, int line) {
            this.owner = owner;
            this.line = line;
        }
    }

    private final Map<Integer, Origin> origins = new HashMap<>();

    SourceMap(ClassNode type) {
        String table = type.sourceDebug == null ? "" : type.sourceDebug.split("\\*S KotlinDebug")[0];
        Map<String, String> owners = new HashMap<>();
        for (Matcher file = FILE.matcher(table); file.find(); ) {
            owners.put(file.group(1), file.group(2).replace('/', '.'));
        }
        for (Matcher range = LINES.matcher(table); range.find(); ) {
            int from = Integer.parseInt(range.group(1));
            int to = Integer.parseInt(range.group(4));
            int count = range.group(3) == null ? 1 : Integer.parseInt(range.group(3));
            boolean own = from == to && range.group(2).equals("1");
            for (int i = 0; i < count && !own; i++) {
                origins.put(to + i, new Origin(owners.getOrDefault(range.group(2), ""), from + i));
            }
        }
    }

    /** Null for a line of the class's own. */
    Origin originOf(int line) {
        return origins.get(line);
    }
}
