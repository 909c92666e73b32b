package redfirst.record;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.BitSet;
import java.util.List;
import java.util.Map;
import redfirst.boot.Probes;
import redfirst.util.Json;

/** A test that is running, or a scope around tests: a class or a suite, with its shared set-up. */
public final class Frame {
    private static final int LONGEST_MESSAGE = 4000;
    private static final int DEEPEST_STACK = 300;
    private static final int MAX_CAUSES = 20;

    final Object token;
    final String name;
    final boolean test;
    final Thread thread = Thread.currentThread();
    final List<int[]> hits = new ArrayList<>(2);
    Frame parent;
    int number;
    int openChildren;
    long nanos;
    boolean skipped;
    Map<String, Object> failure;

    Frame(Object token, String name, boolean test) {
        this.token = token;
        this.name = name;
        this.test = test;
    }

    int[] distinctHits() {
        if (hits.size() == 1) {
            return hits.get(0);
        }
        BitSet all = new BitSet();
        for (int[] some : hits) {
            for (int id : some) {
                all.set(id);
            }
        }
        return Probes.toArray(all);
    }

    /** Describes a failure by its own message, and by the stack of its root cause, innermost frame first. */
    static Map<String, Object> describe(Throwable thrown) {
        Throwable cause = thrown;
        for (int depth = 0; cause.getCause() != null && depth < MAX_CAUSES; depth++) {
            cause = cause.getCause();
        }
        String message = spell(thrown) + (cause == thrown ? "" : "\nCaused by: " + spell(cause));
        return Json.object("message", message, "stack", stackOf(cause), "error", !(thrown instanceof AssertionError)
                && !thrown.getClass().getName().startsWith("junit.framework."));
    }

    static List<Object> stackOf(Throwable thrown) {
        List<Object> stack = new ArrayList<>();
        for (StackTraceElement frame : thrown.getStackTrace()) {
            if (stack.size() < DEEPEST_STACK) {
                stack.add(Arrays.asList(frame.getClassName(), frame.getMethodName(), frame.getLineNumber()));
            }
        }
        return stack;
    }

    private static String spell(Throwable thrown) {
        String text = thrown.getClass().getSimpleName();
        try {
            text += thrown.getMessage() == null ? "" : ": " + thrown.getMessage();
        } catch (RuntimeException broken) {
            text += " (its getMessage() fails)";
        }
        return text.substring(0, Math.min(text.length(), LONGEST_MESSAGE));
    }
}
