package gale.host;

import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ThreadLocalRandom;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.AtomicLong;

/** The objects that are on their way between tasks of this JVM. Ids start at random, so another JVM's are not found. */
final class References {
    /** An object whose tuple was dropped on the way is forgotten after this long. */
    private static final long LIFE_NANOS = TimeUnit.MINUTES.toNanos(10);

    private final Map<Long, Entry> entries = new ConcurrentHashMap<>();
    private final AtomicLong last = new AtomicLong(ThreadLocalRandom.current().nextLong());

    long keep(Object value, int takers) {
        long id = last.incrementAndGet();
        entries.put(id, new Entry(value, takers));
        return id;
    }

    /** Returns null if there is no such object. */
    Object take(long id) {
        Entry entry = entries.get(id);
        if (entry != null && entry.takers.decrementAndGet() <= 0) {
            entries.remove(id);
        }
        return entry == null ? null : entry.value;
    }

    void expire() {
        long now = System.nanoTime();
        entries.values().removeIf(entry -> now - entry.since > LIFE_NANOS);
    }

    private static final class Entry {
        final Object value;
        final AtomicInteger takers;
        final long since = System.nanoTime();

        Entry(Object value, int takers) {
            this.value = value;
            this.takers = new AtomicInteger(takers);
        }
    }
}
