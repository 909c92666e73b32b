package redfirst.record;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.BitSet;
import java.util.Collection;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import redfirst.boot.Fills;
import redfirst.boot.Probes;

/**
 * Turns the runners' events into messages, and shares out hits and time among the tests and scopes that are
 * open. A runner names each of those by a token of its own.
 */
public final class Recorder {
    private static final int MAX_REMEMBERED = 2000;

    private final Set<String> ranOnce = new HashSet<>();
    private final Map<String, BitSet> reported = new HashMap<>();
    private final Channel channel;
    private final Project project;
    private final List<Frame> open = new ArrayList<>();
    private int frames;
    private long mark;
    private boolean wasInTest;

    public Recorder(Channel channel, Project project) {
        this.channel = channel;
        this.project = project;
    }

    /** Whether this thread is in a test. A test that itself runs JUnit must find it as it would without us. */
    public synchronized boolean insideTest() {
        for (Frame frame : open) {
            if (frame.test && frame.thread == Thread.currentThread()) {
                return true;
            }
        }
        return false;
    }

    public synchronized boolean idle() {
        return open.isEmpty();
    }

    /** Opens a class or suite. If its set-up fails, then {@code tests} fail with it. */
    public synchronized void openScope(Object token, Object parent, String name, Collection<String> tests) {
        Frame frame = push(new Frame(token, name, false), parent);
        channel.send("scope", "number", frame.number, "parent", numberOf(frame.parent), "name", name, "tests", tests);
        if (!name.isEmpty()) {
            channel.flush();
        }
    }

    /** Opens a test. {@code variant} tells apart the runs that share its name, such as sets of parameters. */
    public synchronized void openTest(Object token, Object parent, String name, String variant) {
        Frame frame = push(new Frame(token, name, true), parent);
        channel.send("test", "number", frame.number, "parent", numberOf(frame.parent), "name", name,
                "variant", variant);
        channel.flush(); // If the JVM dies now, the other side knows where.
    }

    /** Reports a test, or all the tests of a class, as disabled. */
    public void skipped(String name) {
        channel.send("skipped", "name", name);
        channel.flush();
    }

    public synchronized void abort(Object token) {
        Frame frame = blamed(token);
        if (frame != null) {
            frame.skipped = true;
        }
    }

    public void fail(Object token, Throwable thrown) {
        Map<String, Object> failure = Frame.describe(thrown); // Outside the lock, as it runs the project's code.
        Probes.abandonShared();
        synchronized (this) {
            Frame frame = blamed(token);
            if (frame != null && frame.failure == null) {
                frame.failure = failure;
                channel.send("failure", "number", frame.number, "failure", failure);
                channel.flush();
            }
        }
    }

    public synchronized void close(Object token) {
        Frame frame = find(token);
        if (frame != null) {
            share();
            close(frame, true);
            if (frame.parent == null || !frame.test && !frame.name.isEmpty()) {
                channel.flush();
            }
        }
    }

    /** Hands over what the open tests have run, when one of them makes the JVM exit. */
    public synchronized void shutDown() {
        share();
        while (!open.isEmpty()) {
            close(open.get(open.size() - 1), false);
        }
        channel.flush();
    }

    private void close(Frame frame, boolean finished) {
        open.remove(frame);
        noteTests();
        if (frame.parent != null) {
            frame.parent.openChildren--;
        }
        channel.send("end", "number", frame.number, "nanos", frame.nanos, "hits", unreported(frame),
                "skipped", frame.skipped, "finished", finished);
    }

    /** A method may have thousands of cases, which mostly run the same code. The other side keeps their union. */
    private int[] unreported(Frame frame) {
        int[] hits = frame.distinctHits();
        if (!frame.test || ranOnce.add(frame.name)) {
            return hits;
        }
        if (reported.size() > MAX_REMEMBERED) {
            reported.clear();
        }
        BitSet known = reported.computeIfAbsent(frame.name, name -> new BitSet());
        int[] fresh = new int[hits.length];
        int count = 0;
        for (int id : hits) {
            if (!known.get(id)) {
                known.set(id);
                fresh[count++] = id;
            }
        }
        return Arrays.copyOf(fresh, count);
    }

    /** Another module's tests may have the same names. */
    public synchronized void beginModule() {
        reported.clear();
    }

    private Frame push(Frame frame, Object parent) {
        // What ran outside any class was most likely preparing for this one.
        if (open.isEmpty() || open.size() == 1 && parent != null && !frame.test) {
            int[] hits = Probes.drain();
            BitSet shared = sendShared();
            frame.hits.add(Arrays.stream(hits).filter(id -> !shared.get(id)).toArray());
            mark = System.nanoTime() - project.overhead.get();
        } else {
            share();
        }
        frame.parent = parent == null ? enclosing(frame) : find(parent);
        if (frame.parent != null) {
            frame.parent.openChildren++;
        }
        frame.number = ++frames;
        open.add(frame);
        noteTests();
        return frame;
    }

    /** While tests overlap, the end of one must not cut short the fill of another. */
    private void noteTests() {
        boolean inTest = false;
        for (Frame frame : open) {
            inTest |= frame.test;
        }
        if (!inTest || !wasInTest) {
            Fills.beginStretch(inTest);
        }
        wasInTest = inTest;
    }

    /** Gives all that happened since the last event to the innermost open frames: one, unless tests overlap. */
    private void share() {
        int[] hits = Probes.drain();
        long now = System.nanoTime() - project.overhead.get();
        for (Frame frame : open) {
            if (frame.openChildren == 0) {
                frame.hits.add(hits);
                frame.nanos += Math.max(0, now - mark);
            }
        }
        mark = now;
        sendShared();
        project.programs.reportEnded();
    }

    private BitSet sendShared() {
        BitSet all = new BitSet();
        for (Probes.Shared shared : Probes.drainShared()) {
            channel.send("shared", "owner", shared.owner, "hits", Probes.toArray(shared.hits));
            all.or(shared.hits);
        }
        return all;
    }

    /** The scope that this thread opened last, or else the test's class, which may run it on another thread. */
    private Frame enclosing(Frame child) {
        for (int i = open.size() - 1; i >= 0; i--) {
            Frame frame = open.get(i);
            if (!frame.test && (frame.thread == child.thread || child.name.startsWith(frame.name + "#"))) {
                return frame;
            }
        }
        return null;
    }

    /** The frame with this token or, between tests, the scope whose set-up or tear-down is running. */
    private Frame blamed(Object token) {
        Frame frame = find(token);
        return frame != null || insideTest() ? frame : enclosing(new Frame(token, "", false));
    }

    private Frame find(Object token) {
        for (int i = open.size() - 1; i >= 0; i--) {
            Object known = open.get(i).token;
            // A JUnit 3 test is its own token, and its equals() belongs to the project.
            if (known == token || known instanceof String && known.equals(token)) {
                return open.get(i);
            }
        }
        return null;
    }

    private static int numberOf(Frame frame) {
        return frame == null ? 0 : frame.number;
    }
}
