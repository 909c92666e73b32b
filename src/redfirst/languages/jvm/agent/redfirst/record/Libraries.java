package redfirst.record;

import java.io.File;
import java.net.URL;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import org.objectweb.asm.ClassReader;
import org.objectweb.asm.ClassVisitor;
import org.objectweb.asm.ClassWriter;
import org.objectweb.asm.MethodVisitor;
import org.objectweb.asm.Opcodes;
import redfirst.boot.Probes;

/** Gives each jar one probe, which all its methods hit. A class loads only once, so loading cannot tell who uses it. */
final class Libraries {
    static final int NONE = -1;

    private static final int ENTRANCES = Opcodes.ACC_PUBLIC | Opcodes.ACC_PROTECTED | Opcodes.ACC_SYNTHETIC;

    private final Channel channel;
    private final Map<String, Integer> byLocation = new ConcurrentHashMap<>();
    private final Map<String, Integer> byFile = new ConcurrentHashMap<>();
    private final Set<String> unwatched = ConcurrentHashMap.newKeySet();

    Libraries(Channel channel) {
        this.channel = channel;
    }

    boolean knows(URL location) {
        return byLocation.containsKey(location.getPath());
    }

    int probeOf(URL location) {
        Integer probe = byLocation.get(location.getPath());
        if (probe == null) {
            File file = Project.fileOf(location);
            probe = file == null ? NONE : probeOf(file.getPath());
            byLocation.put(location.getPath(), probe);
        }
        return probe;
    }

    int probeOf(String jar) {
        Integer probe = byFile.get(jar);
        if (probe == null) {
            probe = Probes.reserve(1);
            channel.send("library", "path", jar, "probe", probe);
            byFile.put(jar, probe);
        }
        return probe;
    }

    /** A class of this jar runs without probes, so any test may use it. */
    void leaveUnwatched(URL location) {
        File file = unwatched.add(location.getPath()) ? Project.fileOf(location) : null;
        if (file != null) {
            channel.send("library", "path", file.getPath(), "probe", NONE);
        }
    }

    static byte[] instrument(byte[] bytes, int probe) {
        ClassReader reader = new ClassReader(bytes);
        ClassWriter writer = new ClassWriter(reader, 0);
        reader.accept(new ClassVisitor(Opcodes.ASM9, writer) {
            @Override
            public MethodVisitor visitMethod(int access, String name, String type, String signature, String[] thrown) {
                MethodVisitor next = super.visitMethod(access, name, type, signature, thrown);
                // No other jar can call any other method, and ASM copies it much faster than it rewrites one.
                boolean isEntrance = (access & ENTRANCES) != 0;
                // A runner calls this one on each enum that any test's annotation names.
                boolean listsConstants = name.equals("$values") || name.equals("values") && type.startsWith("()[");
                return isEntrance && !listsConstants ? new Entrance(next, probe) : next;
            }
        }, 0);
        return writer.toByteArray();
    }

    private static final class Entrance extends MethodVisitor {
        private final int probe;

        Entrance(MethodVisitor next, int probe) {
            super(Opcodes.ASM9, next);
            this.probe = probe;
        }

        @Override
        public void visitCode() {
            super.visitCode();
            super.visitFieldInsn(Opcodes.GETSTATIC, Instrumenter.PROBES, "SEEN", "[B");
            super.visitLdcInsn(probe);
            super.visitInsn(Opcodes.ICONST_1);
            super.visitInsn(Opcodes.BASTORE);
        }

        @Override
        public void visitMaxs(int stack, int locals) {
            super.visitMaxs(Math.max(stack, 3), locals);
        }
    }
}
