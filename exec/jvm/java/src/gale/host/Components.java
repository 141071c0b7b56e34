package gale.host;

import java.io.ByteArrayInputStream;
import java.io.IOException;
import java.io.ObjectInputStream;
import java.nio.file.Files;
import java.nio.file.Paths;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.TreeSet;
import java.util.function.Consumer;
import org.apache.storm.Thrift;
import org.apache.storm.generated.ComponentCommon;
import org.apache.storm.generated.ComponentObject;
import org.apache.storm.generated.GlobalStreamId;
import org.apache.storm.generated.Grouping;
import org.apache.storm.generated.StormTopology;
import org.apache.storm.hooks.IWorkerHook;
import org.apache.storm.spout.ShellSpout;
import org.apache.storm.task.ShellBolt;
import org.apache.storm.utils.Utils;

/** A topology as Storm's client has built it. Streams and inputs are numbered in the orders given here. */
final class Components {
    final StormTopology topology;
    final Map<String, ComponentCommon> common = new TreeMap<>();

    Components(String path) throws IOException {
        topology = Utils.thriftDeserialize(StormTopology.class, Files.readAllBytes(Paths.get(path)));
        topology.get_spouts().forEach((id, spout) -> common.put(id, spout.get_common()));
        topology.get_bolts().forEach((id, bolt) -> common.put(id, bolt.get_common()));
    }

    boolean isSpout(String id) {
        return topology.get_spouts().containsKey(id);
    }

    Map<String, Object> conf(String id) {
        return Json.map(Json.read(common.get(id).get_json_conf()));
    }

    boolean isForeign(String id) {
        return conf(id).containsKey(Flux.FOREIGN);
    }

    /** Reports whether Storm's grouper picks the tasks of an input. One hash must serve all of a bolt's fields groupings, or a join's sides would part. */
    boolean isRouted(String bolt, GlobalStreamId input) {
        Map<GlobalStreamId, Grouping> inputs = common.get(bolt).get_inputs();
        return isDeclared(input) && (!isKeyed(inputs.get(input)) || inputs(bolt).stream().allMatch(other -> isDeclared(other) || !isKeyed(inputs.get(other))));
    }

    static boolean isKeyed(Grouping grouping) {
        return grouping.is_set_fields() && !grouping.get_fields().isEmpty();
    }

    private boolean isDeclared(GlobalStreamId stream) {
        return common.containsKey(stream.get_componentId()) && common.get(stream.get_componentId()).get_streams().containsKey(stream.get_streamId());
    }

    List<String> streams(String id) {
        return new ArrayList<>(new TreeSet<>(common.get(id).get_streams().keySet()));
    }

    /** Leaves out those from Storm's own components. Ticks come without a subscription. */
    List<GlobalStreamId> inputs(String id) {
        List<GlobalStreamId> inputs = new ArrayList<>(common.get(id).get_inputs().keySet());
        inputs.removeIf(input -> Utils.isSystemId(input.get_componentId()));
        inputs.sort(Comparator.comparing(GlobalStreamId::get_componentId).thenComparing(GlobalStreamId::get_streamId));
        return inputs;
    }

    /** Returns a new spout or bolt. Parts, unless it is null, is shown each object that it is made of. */
    Object instantiate(String id, Consumer<Object> parts) throws IOException, ClassNotFoundException {
        ComponentObject object = isSpout(id) ? topology.get_spouts().get(id).get_spout_object() : topology.get_bolts().get(id).get_bolt_object();
        if (object.is_set_shell()) {
            return isSpout(id) ? new ShellSpout(object.get_shell()) : new ShellBolt(object.get_shell());
        } else if (object.is_set_java_object()) {
            return Thrift.instantiateJavaObject(object.get_java_object());
        }
        return deserialize(object.get_serialized_java(), parts);
    }

    IWorkerHook hook(int index) throws IOException, ClassNotFoundException {
        return (IWorkerHook) deserialize(Utils.toByteArray(topology.get_worker_hooks().get(index).duplicate()), null);
    }

    static Object deserialize(byte[] bytes, Consumer<Object> parts) throws IOException, ClassNotFoundException {
        try (ObjectInputStream in = new ObjectInputStream(new ByteArrayInputStream(bytes)) {
            {
                enableResolveObject(parts != null);
            }

            @Override
            protected Object resolveObject(Object part) {
                parts.accept(part);
                return part;
            }
        }) {
            return in.readObject();
        }
    }
}
