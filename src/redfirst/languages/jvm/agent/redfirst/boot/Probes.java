package redfirst.boot;

import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.ArrayList;
import java.util.BitSet;
import java.util.List;

/**
 * Which blocks have run since the last drain. A probe is one store, since a call or a branch in every block
 * doubles the work of the JIT compiler. A drain scans eight probes at a time.
 */
public final class Probes {
    public static final int CAPACITY = 1 << 21;

    /** Final and of fixed size, so that the JIT needs no check of bounds. */
    public static final byte[] SEEN = new byte[CAPACITY];

    /** Grows whenever the probes are cleared. A probe that was set in this generation need not be set again. */
    public static volatile int generation = 1;

    private static final ByteBuffer WORDS = ByteBuffer.wrap(SEEN).order(ByteOrder.nativeOrder());
    private static final List<Shared> OPEN = new ArrayList<>();
    private static final List<Shared> CLOSED = new ArrayList<>();
    private static final BitSet SET_ASIDE = new BitSet();
    private static int reserved;

    /** Work done once, such as a class's static initializer, on which many tests may depend. */
    public static final class Shared {
        /** Null for a fill, which {@link Fills} credits by itself. */
        public final String owner;
        public final BitSet hits = new BitSet();
        final Thread thread = Thread.currentThread();
        private final boolean sealed;

        Shared(String owner, boolean sealed) {
            this.owner = owner;
            this.sealed = sealed;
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

    public static void enterShared(String owner) {
        open(owner, false);
    }

    /** As {@link #enterShared}, but enclosing work does not depend on this: a suite that builds its members. */
    public static void enterSealed(String owner) {
        open(owner, true);
    }

    public static synchronized void leaveShared() {
        for (int i = OPEN.size() - 1; i >= 0; i--) {
            Shared shared = OPEN.get(i);
            if (shared.thread == Thread.currentThread() && shared.owner != null) {
                close(shared);
                CLOSED.add(shared);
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

    /** Returns the hits since the last drain, shared work included. */
    public static synchronized int[] drain() {
        rearm();
        int[] hits = toArray(SET_ASIDE);
        SET_ASIDE.clear();
        return hits;
    }

    public static synchronized List<Shared> drainShared() {
        List<Shared> finished = new ArrayList<>(CLOSED);
        CLOSED.clear();
        return finished;
    }

    public static int[] toArray(BitSet ids) {
        int[] array = new int[ids.cardinality()];
        for (int i = 0, id = ids.nextSetBit(0); id >= 0; id = ids.nextSetBit(id + 1)) {
            array[i++] = id;
        }
        return array;
    }

    static boolean isSharing() {
        return !OPEN.isEmpty();
    }

    static synchronized Shared open(String owner, boolean sealed) {
        rearm();
        Shared shared = new Shared(owner, sealed);
        OPEN.add(shared);
        return shared;
    }

    static synchronized void close(Shared shared) {
        rearm();
        OPEN.remove(shared);
    }

    private static void rearm() {
        generation++;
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
        SET_ASIDE.set(id);
        for (int i = OPEN.size() - 1; i >= 0; i--) {
            OPEN.get(i).hits.set(id);
            if (OPEN.get(i).sealed) {
                break;
            }
        }
    }
}
