package redfirst.code;

import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Paths;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import org.objectweb.asm.ClassReader;
import org.objectweb.asm.tree.ClassNode;
import redfirst.util.Json;

/** Reads one list of class files per line, and answers each with a line that holds that family's units. */
public final class Outliner {
    private Outliner() {}

    public static void main(String[] args) throws IOException {
        BufferedReader input = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.US_ASCII));
        input.lines().parallel()
                .map(line -> Json.write(outline(Json.read(line))))
                .forEachOrdered(System.out::println);
    }

    private static Map<String, Object> outline(List<String> files) {
        try {
            List<ClassNode> classes = new ArrayList<>();
            for (String file : files) {
                ClassNode type = new ClassNode();
                new ClassReader(Files.readAllBytes(Paths.get(file))).accept(type, ClassReader.SKIP_FRAMES);
                classes.add(type);
            }
            return new Family(classes).toJson();
        } catch (IOException | RuntimeException problem) {
            return Json.object("error", problem.toString());
        }
    }
}
