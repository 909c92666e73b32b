package redfirst.boot;

import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;

/**
 * Which blocks have run since the last drain. A probe is one store, since a call or a branch in every block
 * doubles the work of the JIT compiler. A drain scans eight probes at a time.
 */
public final class Probes {
    public static final int CAPACITY = 1 << 21;

    /** Final and of fixed size, so that the JIT needs no check of bounds. */
    public static final byte[] SEEN = new byte[CAPACITY];

    private static final ByteBuffer WORDS = ByteBuffer.wrap(SEEN).order(ByteOrder.nativeOrder());
    private static final List<Shared> OPEN = new ArrayList<>();
    private static final List<Shared> CLOSED = new ArrayList<>();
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

    /** Ends this thread's shared work that an exception has left. */
    public static synchronized void abandonShared() {
        for (int count = OPEN.size(); count > 0; count--) {
            leaveShared();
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
        for (int word = nextWord(0); word < reserved; word = nextWord(word + Long.BYTES)) {
            for (int id = word; id < word + Long.BYTES; id++) {
                if (SEEN[id] != 0) {
                    SEEN[id] = 0;
                    setAside(id);
                }
            }
        }
    }

    private static int nextWord(int from) {
        int word = from;
        for (int end = reserved; word < end && WORDS.getLong(word) == 0; ) {
            word += Long.BYTES;
        }
        return word;
    }

    private static void setAside(int id) {
        SET_ASIDE.add(id);
        for (int i = OPEN.size() - 1; i >= 0; i--) {
            OPEN.get(i).hits.add(id);
            if (OPEN.get(i).sealed) {
                break;
            }
        }
    }
}
