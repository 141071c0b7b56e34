package gale.host;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.BitSet;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.TreeMap;
import org.apache.storm.Config;
import org.apache.storm.daemon.GrouperFactory;
import org.apache.storm.generated.GlobalStreamId;
import org.apache.storm.generated.Grouping;
import org.apache.storm.grouping.CustomStreamGrouping;
import org.apache.storm.task.TopologyContext;
import org.apache.storm.tuple.Fields;

/**
 * One output of a task. It chooses tasks as Storm does, so a key goes where it does in Storm,
 * and an emit can return its targets with no word from the worker. Trident counts on that.
 */
final class Stream {
    final int index;
    final String name;
    /** Whether a component outside the JVM reads it. */
    final boolean shown;
    /** How many Java bolts read it whose tasks gale chooses. */
    int unrouted;
    /** The first count of these are the tasks of the latest tuple. */
    int[] chosen = new int[1];
    int count;

    private final int sender;
    private final Fields fields;
    private final List<CustomStreamGrouping> groupers = new ArrayList<>();
    private final List<Keyed> keyed = new ArrayList<>();
    private final BitSet direct = new BitSet();
    private final BitSet grouped = new BitSet();

    Stream(Task task, String name, int index) {
        this.index = index;
        this.name = name;
        sender = task.id;
        shown = task.worker.isShown(task.component, name);
        TopologyContext context = task.context;
        fields = context.getThisOutputFields(name);
        Map<String, Object> conf = new HashMap<>(task.conf);
        conf.put(Config.TOPOLOGY_DISABLE_LOADAWARE_MESSAGING, true);
        Map<String, Grouping> consumers = new TreeMap<>(context.getThisTargets().getOrDefault(name, Collections.emptyMap()));
        consumers.forEach((bolt, grouping) -> {
            List<Integer> tasks = context.getComponentTasks(bolt);
            if (!task.worker.components.isRouted(bolt, new GlobalStreamId(task.component, name))) {
                unrouted++;
            } else if (grouping.is_set_direct()) {
                tasks.forEach(direct::set);
            } else if (Components.isKeyed(grouping)) {
                tasks.forEach(grouped::set);
                keyed.add(new Keyed(grouping.get_fields().stream().mapToInt(fields::fieldIndex).toArray(), tasks));
            } else {
                tasks.forEach(grouped::set);
                groupers.add(GrouperFactory.mkGrouper(context, task.component, name, fields, grouping, tasks, conf));
            }
        });
    }

    /** A fields grouping, by the deepHashCode of the key's values. Storm's own finds the same task, but looks each field up by name and copies the key twice. */
    private static final class Keyed {
        private final int[] places;
        private final int[] tasks;

        Keyed(int[] places, List<Integer> tasks) {
            this.places = places;
            this.tasks = tasks.stream().mapToInt(task -> task).sorted().toArray();
        }

        int choose(List<Object> values) {
            int hash = 1;
            for (int place : places) {
                Object value = values.get(place);
                hash = value != null && value.getClass().isArray() ? 31 * (hash - 1) + Arrays.deepHashCode(new Object[] {value}) : 31 * hash + Objects.hashCode(value);
            }
            return tasks[Math.floorMod(hash, tasks.length)];
        }
    }

    /** The task is the one that a direct emit names, or 0. */
    List<Integer> choose(List<Object> values, int task) {
        count = 0;
        if (task > 0 && grouped.get(task)) {
            throw new IllegalArgumentException("Cannot emitDirect to a task expecting a regular grouping");
        } else if (task == 0) {
            group(values);
        } else if (task > 0 && direct.get(task)) {
            add(task);
        }
        List<Integer> targets = new ArrayList<>(count);
        for (int i = 0; i < count; i++) {
            targets.add(chosen[i]);
        }
        return targets;
    }

    private void group(List<Object> values) {
        if (!direct.isEmpty()) {
            throw new IllegalArgumentException("Cannot do regular emit to direct stream");
        }
        for (int i = 0; i < keyed.size(); i++) {
            add(keyed.get(i).choose(values));
        }
        for (int i = 0; i < groupers.size(); i++) {
            for (int target : groupers.get(i).chooseTasks(sender, values)) {
                if (target < 0 || !grouped.get(target)) {
                    throw new IllegalArgumentException("a grouping of the stream " + name + " chose task " + target + ", which does not read it");
                }
                add(target);
            }
        }
    }

    private void add(int task) {
        if (count == chosen.length) {
            chosen = Arrays.copyOf(chosen, 2 * count);
        }
        chosen[count++] = task;
    }

    /** Storm checks the number of values only in local mode, so jars that emit too many exist. Those travel unnamed. */
    List<Object> fit(List<Object> values) {
        if (values.size() >= fields.size()) {
            return values;
        }
        List<Object> padded = new ArrayList<>(values);
        padded.addAll(Collections.nCopies(fields.size() - values.size(), null));
        return padded;
    }
}
