package redfirst.code;

import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.List;
import java.util.function.Consumer;
import org.objectweb.asm.AnnotationVisitor;
import org.objectweb.asm.ClassVisitor;
import org.objectweb.asm.ClassWriter;
import org.objectweb.asm.FieldVisitor;
import org.objectweb.asm.MethodVisitor;
import org.objectweb.asm.Opcodes;
import org.objectweb.asm.tree.ClassNode;
import org.objectweb.asm.tree.FieldNode;
import org.objectweb.asm.tree.MethodNode;

/**
 * Fingerprints all that a class file says apart from its code and debug data. Each part is written as a class file of
 * its own and that is hashed, so no attribute can be forgotten.
 */
final class Shapes {
    /** ASM's own flag, which can come from a comment. */
    private static final int KEPT_FLAGS = ~Opcodes.ACC_DEPRECATED;

    private Shapes() {}

    static long of(MethodNode method) {
        MethodNode bare = new MethodNode(method.access & KEPT_FLAGS, "", Text.unnumbered(method.desc), method.signature,
                method.exceptions.toArray(new String[0]));
        method.accept(new MethodVisitor(Opcodes.ASM9, bare) {
            @Override
            public AnnotationVisitor visitAnnotation(String descriptor, boolean visible) {
                return Annotations.isCompilers(descriptor) ? null : super.visitAnnotation(descriptor, visible);
            }

            @Override
            public void visitCode() {
                mv = null; // All that follows is code.
            }
        });
        return written(bare::accept);
    }

    static long of(FieldNode field) {
        return written(writer -> field.accept(new ClassVisitor(Opcodes.ASM9, writer) {
            @Override
            public FieldVisitor visitField(int access, String name, String descriptor, String signature, Object value) {
                return super.visitField(access & KEPT_FLAGS, name, descriptor, signature, null);
            }
        }));
    }

    /** Of the class itself, without its members. */
    static long ofHeader(ClassNode type) {
        return written(writer -> type.accept(new Header(writer, type, false)));
    }

    /** Of all that reflection can list, in its order. A test method concerns only itself. */
    static long ofWhole(ClassNode type) {
        List<Object> parts = new ArrayList<>();
        parts.add(written(writer -> type.accept(new Header(writer, type, true))));
        for (FieldNode field : type.fields) {
            if ((field.access & Opcodes.ACC_SYNTHETIC) == 0) {
                parts.add(of(field));
            }
        }
        for (MethodNode method : type.methods) {
            boolean isCompilers = Family.isLambda(method) || Family.isPlumbing(method)
                    || method.name.equals("<clinit>");
            if (!isCompilers && !Annotations.isTest(method)) {
                parts.add(Annotations.nameOf(type, method) + of(method));
            }
        }
        return Text.hash(0, parts.toString()) >>> 12;
    }

    private static long written(Consumer<ClassVisitor> content) {
        ClassWriter writer = new ClassWriter(0);
        writer.visit(Opcodes.V1_8, 0, "", null, null, null);
        content.accept(writer);
        return Text.hash(0, new String(writer.toByteArray(), StandardCharsets.ISO_8859_1)) >>> 12;
    }

    /** Passes on a class without its fields and methods, and without the names that the compiler numbers. */
    private static final class Header extends ClassVisitor {
        private final ClassNode type;
        private final boolean listsMembers;

        Header(ClassVisitor next, ClassNode type, boolean listsMembers) {
            super(Opcodes.ASM9, next);
            this.type = type;
            this.listsMembers = listsMembers;
        }

        @Override
        public void visit(int version, int access, String name, String signature, String parent, String[] interfaces) {
            super.visit(Opcodes.V1_8, access & KEPT_FLAGS, Text.unnumbered(name), signature, parent, interfaces);
        }

        @Override
        public void visitSource(String file, String debug) {}

        /** Kotlin's annotation lists the members, with what only Kotlin knows of them. */
        @Override
        public AnnotationVisitor visitAnnotation(String descriptor, boolean visible) {
            boolean isKept = listsMembers && descriptor.equals("Lkotlin/Metadata;")
                    || !Annotations.isCompilers(descriptor);
            return isKept ? super.visitAnnotation(descriptor, visible) : null;
        }

        @Override
        public void visitNestMember(String member) {
            if (listsMembers && member.equals(Text.unnumbered(member))) {
                super.visitNestMember(member);
            }
        }

        @Override
        public void visitPermittedSubclass(String subclass) {
            if (subclass.equals(Text.unnumbered(subclass))) {
                super.visitPermittedSubclass(subclass);
            }
        }

        /** The attribute also lists each nested class that the code happens to name. */
        @Override
        public void visitInnerClass(String name, String outer, String simple, int access) {
            if (name.equals(type.name) || listsMembers && type.name.equals(outer)) {
                super.visitInnerClass(Text.unnumbered(name), outer, simple, access);
            }
        }

        @Override
        public void visitOuterClass(String owner, String method, String descriptor) {}

        @Override
        public FieldVisitor visitField(int access, String name, String descriptor, String signature, Object value) {
            return null;
        }

        @Override
        public MethodVisitor visitMethod(int access, String name, String type, String signature, String[] thrown) {
            return null;
        }
    }
}
