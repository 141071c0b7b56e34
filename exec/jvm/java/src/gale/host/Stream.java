package gale.host;

import java.util.ArrayList;
import java.util.Collections;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import org.apache.storm.Config;
import org.apache.storm.daemon.GrouperFactory;
import org.apache.storm.generated.GlobalStreamId;
import org.apache.storm.generated.Grouping;
import org.apache.storm.grouping.CustomStreamGrouping;
import org.apache.storm.task.TopologyContext;
import org.apache.storm.tuple.Fields;

/**
 * One output of a task. Storm's own groupers choose the tasks, so a key goes where it does in Storm,
 * and an emit can return its targets with no word from the worker. Trident counts on that.
 */
final class Stream {
    final int index;
    /** Whether a component outside the JVM reads it. */
    final boolean shown;
    /** How many Java bolts read it whose tasks gale chooses. */
    int unrouted;

    private final int sender;
    private final String name;
    private final Fields fields;
    private final List<CustomStreamGrouping> groupers = new ArrayList<>();
    private final Set<Integer> direct = new HashSet<>();
    private final Set<Integer> grouped = new HashSet<>();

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
                direct.addAll(tasks);
            } else {
                grouped.addAll(tasks);
                groupers.add(GrouperFactory.mkGrouper(context, task.component, name, fields, grouping, tasks, conf));
            }
        });
    }

    /** The task is the one that a direct emit names, or 0. */
    List<Integer> choose(List<Object> values, int task) {
        if (task != 0 && grouped.contains(task)) {
            throw new IllegalArgumentException("Cannot emitDirect to a task expecting a regular grouping");
        } else if (task != 0) {
            return direct.contains(task) ? Collections.singletonList(task) : Collections.emptyList();
        } else if (!direct.isEmpty()) {
            throw new IllegalArgumentException("Cannot do regular emit to direct stream");
        }
        List<Integer> targets = new ArrayList<>(groupers.size());
        for (CustomStreamGrouping grouper : groupers) {
            for (Integer target : grouper.chooseTasks(sender, values)) {
                if (!grouped.contains(target)) {
                    throw new IllegalArgumentException("a grouping of the stream " + name + " chose task " + target + ", which does not read it");
                }
                targets.add(target);
            }
        }
        return targets;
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
