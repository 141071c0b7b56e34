package gale.host;

import java.util.AbstractMap;
import java.util.Collections;
import java.util.HashMap;
import java.util.HashSet;
import java.util.Iterator;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.Set;
import java.util.stream.Collectors;
import org.apache.storm.state.DefaultStateSerializer;
import org.apache.storm.state.KeyValueState;
import org.apache.storm.state.State;
import org.apache.storm.state.StateProvider;
import org.apache.storm.task.TopologyContext;

/**
 * A stateful bolt's keys, in memory as with Storm's default store, and in gale's replicated storage at each checkpoint.
 * A key is stored under a number of its own: as committed, and between the two phases of a checkpoint also as prepared.
 * A commit moves each prepared entry, so one that is cut short can be made again.
 */
public final class StoredState<K, V> implements KeyValueState<K, V> {
    private static final String COMMITTED = "c/";
    private static final String PREPARED = "p/";
    private static final String TASKS = "tasks";
    /** The prepared value of a key that has been deleted. */
    private static final byte[] DELETED = new byte[0];

    private final Storage storage;
    private final DefaultStateSerializer<Object> serializer;
    private final Map<K, V> values = new HashMap<>();
    private final Map<K, String> numbers = new HashMap<>();
    /** The keys that may have changed since the last checkpoint. A value that is read may be changed in place. */
    private final Set<K> touched = new HashSet<>();
    private Map<String, byte[]> prepared;
    /** Whether values lacks what is prepared, as after a restart. */
    private boolean behind;
    private long last;

    /** The default of topology.state.provider. */
    public static final class Provider implements StateProvider {
        @Override
        public State newState(String namespace, Map<String, Object> conf, TopologyContext context) {
            // A task's id moves when another component's parallelism does. Its index does not.
            String own = context.getThisComponentId() + "-" + context.getThisTaskId();
            String name = namespace.startsWith(own) ? context.getThisComponentId() + "#" + context.getThisTaskIndex() + namespace.substring(own.length()) : namespace;
            return new StoredState<>(new Storage("state/" + name.length() + "/" + name + "/"), conf, context);
        }
    }

    private StoredState(Storage storage, Map<String, Object> conf, TopologyContext context) {
        this.storage = storage;
        serializer = new DefaultStateSerializer<>(conf, context);
        int tasks = context.getComponentTasks(context.getThisComponentId()).size();
        byte[] before = storage.list(TASKS).get("");
        if (before == null) {
            storage.write(Collections.singletonMap(TASKS, new Out().number(tasks).copy()));
        } else if (new In(before).count() != tasks) {
            throw new IllegalStateException("its state was stored by " + new In(before).count() + " tasks, and its keys would go to others now that it has "
                + tasks + "; keep that number with setNumTasks, or start from empty with `gale kill --purge`");
        }
        load();
    }

    @SuppressWarnings("unchecked")
    private void load() {
        values.clear();
        numbers.clear();
        touched.clear();
        storage.list(COMMITTED).forEach((number, bytes) -> {
            In in = new In(bytes);
            K key = (K) serializer.deserialize(in.blob());
            values.put(key, (V) serializer.deserialize(in.blob()));
            numbers.put(key, number);
            last = Math.max(last, Long.parseLong(number));
        });
        prepared = storage.list(PREPARED);
        behind = !prepared.isEmpty();
    }

    @Override
    public synchronized void put(K key, V value) {
        values.put(key, value);
        touched.add(key);
    }

    @Override
    public synchronized V get(K key) {
        V value = values.get(key);
        if (value != null && !isImmutable(value)) {
            touched.add(key);
        }
        return value;
    }

    @Override
    public V get(K key, V fallback) {
        V value = get(key);
        return value == null ? fallback : value;
    }

    private static boolean isImmutable(Object value) {
        return value instanceof String || value instanceof Long || value instanceof Integer || value instanceof Double || value instanceof Boolean;
    }

    @Override
    public synchronized V delete(K key) {
        touched.add(key);
        return values.remove(key);
    }

    @Override
    public synchronized Iterator<Map.Entry<K, V>> iterator() {
        return values.keySet().stream().<Map.Entry<K, V>>map(key -> new AbstractMap.SimpleImmutableEntry<>(key, get(key))).collect(Collectors.toList()).iterator();
    }

    /** Returns what has changed, by number. */
    private Map<String, byte[]> takeChanges() {
        Map<String, byte[]> changes = new HashMap<>();
        for (K key : touched) {
            if (values.containsKey(key)) {
                byte[] entry = new Out().blob(serializer.serialize(key)).blob(serializer.serialize(values.get(key))).copy();
                changes.put(numbers.computeIfAbsent(key, added -> Long.toString(++last)), entry);
            } else if (numbers.containsKey(key)) {
                changes.put(numbers.remove(key), DELETED);
            }
        }
        touched.clear();
        return changes;
    }

    @Override
    public synchronized void prepareCommit(long transaction) {
        Map<String, byte[]> changes = takeChanges();
        Map<String, byte[]> writes = new HashMap<>();
        changes.forEach((number, entry) -> writes.put(PREPARED + number, entry));
        prepared.putAll(changes);
        storage.write(writes);
    }

    @Override
    public synchronized void commit(long transaction) {
        Map<String, byte[]> writes = committing(prepared);
        prepared.keySet().forEach(number -> writes.put(PREPARED + number, null));
        storage.write(writes);
        prepared.clear();
        if (behind) {
            load();
        }
    }

    @Override
    public synchronized void commit() {
        storage.write(committing(takeChanges()));
    }

    private static Map<String, byte[]> committing(Map<String, byte[]> changes) {
        Map<String, byte[]> writes = new LinkedHashMap<>();
        changes.forEach((number, entry) -> writes.put(COMMITTED + number, entry.length == 0 ? null : entry));
        return writes;
    }

    @Override
    public synchronized void rollback() {
        Map<String, byte[]> writes = new HashMap<>();
        prepared.keySet().forEach(number -> writes.put(PREPARED + number, null));
        storage.write(writes);
        load();
    }
}
