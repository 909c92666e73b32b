package redfirst.util;

import java.lang.management.ManagementFactory;

/**
 * Keeps the agent from HotSpot's optimizing compiler, which would spend seconds on ASM and the hooks to save
 * milliseconds, while the code under test waits its turn.
 */
public final class Jit {
    private Jit() {}

    /** Has the JVM read a file of compiler directives. A flag would do that too, but would print a line. */
    public static void direct(String file) {
        try {
            ManagementFactory.getRuntimeMXBean(); // Loads the native library.
            Class<?> commands = Class.forName("com.sun.management.internal.DiagnosticCommandImpl");
            Object shell = Reflect.call(commands, "getDiagnosticCommandMBean");
            Reflect.call(shell, "executeDiagnosticCommand", "Compiler.directives_add \"" + file + "\"");
        } catch (ReflectiveOperationException | RuntimeException | LinkageError otherJvm) {
            return; // Only time is lost.
        }
    }
}
