package redfirst.boot;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;

/**
 * Which blocks have run since the last drain. First hits are listed, so a drain costs what the test touched
 * and not what the JVM has loaded.
 */
public final class Probes {
    public static final int CAPACITY = 1 << 21;

    // Final and of fixed size, so that the JIT turns a probe into one load and one branch.
    private static final boolean[] SEEN = new boolean[CAPACITY];
    private static final List<Shared> OPEN = new ArrayList<>();
    private static final List<Shared> CLOSED = new ArrayList<>();
    private static final Ids FRESH = new Ids();
    private static final Ids SET_ASIDE = new Ids();
    private static int reserved;

    /** Work done once for a class, such as its static initializer, on which many tests may depend. */
    public static final class Shared {
        public final String owner;
        public final Ids hits = new Ids();
        private final boolean sealed;
        private final Thread thread = Thread.currentThread();

        Shared(String owner, boolean sealed) {
            this.owner = owner;
            this.sealed = sealed;
        }
    }

    /** A growing list of probe ids. */
    public static final class Ids {
        private int[] ids = new int[16];
        private int size;

        void add(int id) {
            if (size == ids.length) {
                ids = Arrays.copyOf(ids, size * 2);
            }
            ids[size++] = id;
        }

        public int[] toArray() {
            return Arrays.copyOf(ids, size);
        }
    }

    private Probes() {}

    public static void hit(int id) {
        if (!SEEN[id]) {
            first(id);
        }
    }

    private static synchronized void first(int id) {
        if (!SEEN[id]) {
            FRESH.add(id);
            SEEN[id] = true;
        }
    }

    /** Returns the first of {@code count} new ids, or -1 if there is no room. */
    public static synchronized int reserve(int count) {
        if (count > CAPACITY - reserved) {
            return -1;
        }
        reserved += count;
        return reserved - count;
    }

    public static synchronized void enterShared(String owner) {
        rearm();
        OPEN.add(new Shared(owner, false));
    }

    /** As {@link #enterShared}, but enclosing work does not depend on this: a suite that builds its members. */
    public static synchronized void enterSealed(String owner) {
        rearm();
        OPEN.add(new Shared(owner, true));
    }

    public static synchronized void leaveShared() {
        rearm();
        for (int i = OPEN.size() - 1; i >= 0; i--) {
            if (OPEN.get(i).thread == Thread.currentThread()) {
                CLOSED.add(OPEN.remove(i));
                return;
            }
        }
    }

    /** Returns the hits since the last drain, shared work included. An id may occur more than once. */
    public static synchronized int[] drain() {
        rearm();
        int[] hits = SET_ASIDE.toArray();
        SET_ASIDE.size = 0;
        return hits;
    }

    public static synchronized List<Shared> drainShared() {
        List<Shared> finished = new ArrayList<>(CLOSED);
        CLOSED.clear();
        return finished;
    }

    private static void rearm() {
        for (int i = 0; i < FRESH.size; i++) {
            int id = FRESH.ids[i];
            SEEN[id] = false;
            SET_ASIDE.add(id);
            for (int j = OPEN.size() - 1; j >= 0; j--) {
                OPEN.get(j).hits.add(id);
                if (OPEN.get(j).sealed) {
                    break;
                }
            }
        }
        FRESH.size = 0;
    }
}
