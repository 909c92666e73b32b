package redfirst.junit;

import java.util.List;
import org.objectweb.asm.ClassReader;
import org.objectweb.asm.ClassVisitor;
import org.objectweb.asm.ClassWriter;
import org.objectweb.asm.Label;
import org.objectweb.asm.MethodVisitor;
import org.objectweb.asm.Opcodes;
import org.objectweb.asm.Type;

/** Makes a class's methods call their hooks. */
final class Patcher extends ClassVisitor {
    private final List<Hook> hooks;
    private boolean hasFrames;

    private Patcher(ClassWriter writer, List<Hook> hooks) {
        super(Opcodes.ASM9, writer);
        this.hooks = hooks;
    }

    static byte[] patch(byte[] bytes, List<Hook> hooks) {
        ClassReader reader = new ClassReader(bytes);
        ClassWriter writer = new ClassWriter(reader, 0);
        reader.accept(new Patcher(writer, hooks), 0);
        return writer.toByteArray();
    }

    @Override
    public void visit(int version, int access, String name, String signature, String parent, String[] interfaces) {
        hasFrames = (version & 0xFFFF) >= Opcodes.V1_6;
        super.visit(version, access, name, signature, parent, interfaces);
    }

    @Override
    public MethodVisitor visitMethod(int access, String name, String descriptor, String signature, String[] throwing) {
        MethodVisitor visitor = super.visitMethod(access, name, descriptor, signature, throwing);
        for (Hook hook : hooks) {
            if (hook.matches(name, descriptor) && (access & Opcodes.ACC_BRIDGE) == 0) {
                visitor = new Call(visitor, hook, access, name, descriptor);
            }
        }
        return visitor;
    }

    private final class Call extends MethodVisitor {
        private final Hook hook;
        private final int firstArgument;
        private final boolean hasSelf;
        private final Type type;

        Call(MethodVisitor next, Hook hook, int access, String name, String descriptor) {
            super(Opcodes.ASM9, next);
            this.hook = hook;
            firstArgument = (access & Opcodes.ACC_STATIC) == 0 ? 1 : 0;
            hasSelf = firstArgument == 1 && !name.equals("<init>");
            type = Type.getMethodType(descriptor);
        }

        @Override
        public void visitCode() {
            super.visitCode();
            if (hook.when == Hook.When.EXIT) {
                return;
            }
            super.visitIntInsn(Opcodes.SIPUSH, hook.ordinal());
            load(hasSelf, 0);
            Type[] arguments = type.getArgumentTypes();
            boolean first = arguments.length > 0 && arguments[0].getSort() == Type.OBJECT;
            load(first, firstArgument);
            load(first && arguments.length > 1 && arguments[1].getSort() == Type.OBJECT, firstArgument + 1);
            call();
            if (hook.when == Hook.When.ENTRY) {
                super.visitInsn(Opcodes.POP);
                return;
            }
            Label proceed = new Label();
            super.visitJumpInsn(Opcodes.IFNULL, proceed);
            super.visitInsn(Opcodes.RETURN);
            super.visitLabel(proceed);
            if (hasFrames) {
                super.visitFrame(Opcodes.F_SAME, 0, null, 0, null);
                super.visitInsn(Opcodes.NOP); // The method's own first instruction may have a frame too.
            }
        }

        @Override
        public void visitInsn(int opcode) {
            if (hook.when == Hook.When.EXIT && (opcode == Opcodes.ARETURN || opcode == Opcodes.RETURN)) {
                if (opcode == Opcodes.RETURN) {
                    super.visitInsn(Opcodes.ACONST_NULL);
                }
                super.visitIntInsn(Opcodes.SIPUSH, hook.ordinal());
                super.visitInsn(Opcodes.SWAP);
                load(hasSelf, 0);
                super.visitInsn(Opcodes.SWAP);
                super.visitInsn(Opcodes.ACONST_NULL);
                call();
                if (opcode == Opcodes.RETURN) {
                    super.visitInsn(Opcodes.POP);
                } else {
                    super.visitTypeInsn(Opcodes.CHECKCAST, type.getReturnType().getInternalName());
                }
            }
            super.visitInsn(opcode);
        }

        @Override
        public void visitMaxs(int stack, int locals) {
            super.visitMaxs(stack + 4, locals);
        }

        private void load(boolean present, int slot) {
            if (present) {
                super.visitVarInsn(Opcodes.ALOAD, slot);
            } else {
                super.visitInsn(Opcodes.ACONST_NULL);
            }
        }

        private void call() {
            super.visitMethodInsn(Opcodes.INVOKESTATIC, "redfirst/boot/Hooks", "call",
                    "(ILjava/lang/Object;Ljava/lang/Object;Ljava/lang/Object;)Ljava/lang/Object;", false);
        }
    }
}
