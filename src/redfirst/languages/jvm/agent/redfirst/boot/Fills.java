package redfirst.boot;

import java.util.ArrayList;
import java.util.BitSet;
import java.util.HashMap;
import java.util.Iterator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;

/**
 * Gives what was computed once to all who use it. A <i>place</i> is a field in which a result may be kept. A
 * <i>fill</i> is what runs from a look at that field to the end of the method, if something is stored there meanwhile.
 * Whoever looks at the field later hits the fill's probes too.
 *
 * <p>Only objects that may outlast a test count: those made outside any test, or during other shared work. They are
 * told apart by their <i>birth</i>, which is the stretch of the run in which they were made.
 */
public final class Fills {
    /** More names than this share their numbers, which only credits more. */
    private static final int MAX_NAMES = 1 << 16;
    /** After so many looks in one test, the fill lasts until the test ends. That keeps hot code fast. */
    private static final int MAX_LOOKS = 8;
    private static final int MAX_BIRTHS = 64;
    /** For each class. Past this, all its other objects count as lasting, and as of one birth. */
    private static final int MAX_OBJECTS = 10_000;
    private static final int STATIC = 0;

    private static final Map<String, Integer> NUMBERS = new HashMap<>();
    private static final Place[] PLACES = new Place[MAX_NAMES];
    /** By class: whether it has a place, and how many lasting objects. */
    private static final boolean[] HAS_PLACE = new boolean[MAX_NAMES];
    private static final int[] LASTING = new int[MAX_NAMES];
    /** By identity hash, so that no object is kept alive. */
    private static final Map<Integer, Integer> BIRTHS = new ConcurrentHashMap<>();
    private static final List<Place> LOOKED_AT = new ArrayList<>();
    private static int stretch = 1;
    private static boolean isInTest;

    private static final class Fill {
        final int birth;
        final BitSet hits = new BitSet();
        int creditedIn;

        Fill(int birth) {
            this.birth = birth;
        }
    }

    private static final class Place {
        /** By birth, the least recently used first. */
        final Map<Integer, Fill> fills = new LinkedHashMap<>(4, 0.75f, true);
        /** Those that have had to make room, as one, with the latest of their births. */
        Fill dropped = new Fill(-1);
        final List<Fill> filling = new ArrayList<>(1);
        Fill latest;
        Probes.Shared open;
        int depth;
        int looks;
        boolean hasStored;
    }

    private Fills() {}

    /** The number of a place or of a class. */
    public static synchronized int number(String name) {
        if (!NUMBERS.containsKey(name)) {
            NUMBERS.put(name, NUMBERS.size() % MAX_NAMES);
        }
        int number = NUMBERS.get(name);
        if (PLACES[number] == null) {
            PLACES[number] = new Place();
        }
        return number;
    }

    /** The number of a class in whose objects there is a place. */
    public static int holder(String className) {
        int number = number(className);
        HAS_PLACE[number] = true;
        return number;
    }

    /** A test has begun or ended. */
    public static void beginStretch(boolean inTest) {
        synchronized (Probes.class) {
            for (Place place : LOOKED_AT) {
                end(place);
                place.looks = 0;
            }
            LOOKED_AT.clear();
            stretch++;
            isInTest = inTest;
        }
    }

    public static void made(Object object, int type) {
        if (HAS_PLACE[type] && LASTING[type] < MAX_OBJECTS && (!isInTest || Probes.isSharing())) {
            LASTING[type]++;
            BIRTHS.put(System.identityHashCode(object), stretch);
        }
    }

    public static void looks(Object holder, int type, int place) {
        if (LASTING[type] > 0) {
            Integer birth = BIRTHS.get(System.identityHashCode(holder));
            if (birth != null || LASTING[type] >= MAX_OBJECTS) {
                looks(PLACES[place], birth == null ? STATIC : birth);
            }
        }
    }

    public static void looks(int place) {
        looks(PLACES[place], STATIC);
    }

    public static void stores(int place) {
        PLACES[place].hasStored = true;
    }

    /** A method that looks at this place begins. If it calls itself, the fill ends with the outermost call. */
    public static void enter(int number) {
        Place place = PLACES[number];
        if (place.depth > 0 && isOwn(place)) {
            place.depth++;
        }
    }

    /** After an exception this is not called, and the fill lasts until the test ends. */
    public static void leave(int number) {
        Place place = PLACES[number];
        if (place.depth > 0 && isOwn(place) && --place.depth == 0) {
            synchronized (Probes.class) {
                end(place);
            }
        }
    }

    private static boolean isOwn(Place place) {
        Probes.Shared open = place.open;
        return open != null && open.thread == Thread.currentThread();
    }

    private static void looks(Place place, int birth) {
        Fill latest = place.latest;
        if (latest == null || latest.birth != birth || latest.creditedIn != Probes.generation
                || place.depth > 0 && !isOwn(place)) {
            synchronized (Probes.class) {
                begin(place, fillOf(place, birth));
            }
        }
    }

    private static void begin(Place place, Fill fill) {
        if (place.open == null) {
            if (place.looks++ == 0) {
                LOOKED_AT.add(place);
            }
            place.open = Probes.open(null, false);
            place.hasStored = false;
            place.depth = place.looks > MAX_LOOKS ? 0 : 1;
        } else if (!isOwn(place)) {
            place.depth = 0; // We cannot tell which thread will be the last to leave.
        }
        if (!place.filling.contains(fill)) {
            place.filling.add(fill);
        }
        if (fill.creditedIn != Probes.generation) {
            fill.creditedIn = Probes.generation;
            for (int id = fill.hits.nextSetBit(0); id >= 0; id = fill.hits.nextSetBit(id + 1)) {
                Probes.SEEN[id] = 1;
            }
        }
        place.latest = fill;
    }

    private static void end(Place place) {
        if (place.open != null) {
            Probes.close(place.open);
            for (Fill fill : place.filling) {
                if (place.hasStored) {
                    fill.hits.or(place.open.hits);
                }
            }
            place.filling.clear();
            place.open = null;
            place.latest = null;
            place.depth = 0;
            dropOldest(place);
        }
    }

    private static Fill fillOf(Place place, int birth) {
        Fill fill = place.fills.get(birth);
        if (fill == null) {
            fill = new Fill(birth);
            place.fills.put(birth, fill);
            if (birth <= place.dropped.birth) {
                fill.hits.or(place.dropped.hits);
            }
        }
        return fill;
    }

    private static void dropOldest(Place place) {
        for (Iterator<Fill> fills = place.fills.values().iterator(); place.fills.size() > MAX_BIRTHS; fills.remove()) {
            Fill oldest = fills.next();
            Fill dropped = new Fill(Math.max(oldest.birth, place.dropped.birth));
            dropped.hits.or(oldest.hits);
            dropped.hits.or(place.dropped.hits);
            place.dropped = dropped;
        }
    }
}
