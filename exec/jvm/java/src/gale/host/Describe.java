package gale.host;

import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Paths;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import org.apache.storm.drpc.DRPCSpout;
import org.apache.storm.generated.ComponentCommon;
import org.apache.storm.generated.GlobalStreamId;
import org.apache.storm.generated.Grouping;
import org.apache.storm.spout.CheckpointSpout;
import org.apache.storm.topology.IStatefulComponent;
import org.apache.storm.topology.IWindowedBolt;
import org.apache.storm.trident.spout.RichSpoutBatchTriggerer;
import org.apache.storm.trident.topology.MasterBatchCoordinator;

/** Writes the components of a topology as JSON, having made each once, so that a missing class is found before a submit. */
public final class Describe {
    private Describe() {
    }

    /** Takes the path of the topology, and that of the answer. */
    public static void main(String[] args) throws IOException, ClassNotFoundException {
        Components components = new Components(args[0]);
        List<Object> described = new ArrayList<>();
        for (String id : components.common.keySet()) {
            try {
                if (!components.isForeign(id)) {
                    described.add(describe(components, id));
                }
            } catch (ClassNotFoundException | NoClassDefFoundError e) {
                throw new Launch.Refusal("the component \"" + id + "\" needs the class " + Launch.missing(e) + ", which is in none of the jars", e);
            }
        }
        List<Object> hooks = new ArrayList<>();
        while (hooks.size() < components.topology.get_worker_hooks_size()) {
            hooks.add(components.hook(hooks.size()).getClass().getName());
        }
        Map<String, Object> answer = new LinkedHashMap<>();
        answer.put("components", described);
        answer.put("hooks", hooks);
        Files.write(Paths.get(args[1]), Json.write(answer).getBytes(StandardCharsets.UTF_8));
        System.exit(0); // whatever threads the components' classes have started
    }

    private static Map<String, Object> describe(Components components, String id) throws IOException, ClassNotFoundException {
        ComponentCommon common = components.common.get(id);
        Map<String, Object> described = new LinkedHashMap<>();
        described.put("id", id);
        described.put("spout", components.isSpout(id));
        described.put("parallelism", Math.max(common.get_parallelism_hint(), 1));
        described.put("config", components.conf(id));
        components.instantiate(id, part -> {
            if (part instanceof DRPCSpout) {
                described.put("function", ((DRPCSpout) part).get_function());
            } else if (part instanceof IStatefulComponent) {
                described.put("stateful", true);
            } else if (part instanceof IWindowedBolt) {
                described.put("windowed", true);
            } else if (coordinates(part)) {
                described.put("coordinates", true);
            }
        });
        List<Object> streams = new ArrayList<>();
        for (String name : components.streams(id)) {
            Map<String, Object> stream = new LinkedHashMap<>();
            stream.put("name", name);
            stream.put("fields", common.get_streams().get(name).get_output_fields());
            streams.add(stream);
        }
        described.put("streams", streams);
        List<Object> inputs = new ArrayList<>();
        for (GlobalStreamId source : components.inputs(id)) {
            Map<String, Object> input = input(source, common.get_inputs().get(source));
            input.put("routed", components.isRouted(id, source));
            inputs.add(input);
        }
        described.put("inputs", inputs);
        return described;
    }

    /** Reports whether a spout takes the ack of a tree for the success of a whole batch or checkpoint. */
    static boolean coordinates(Object spout) {
        return spout instanceof MasterBatchCoordinator || spout instanceof CheckpointSpout || spout instanceof RichSpoutBatchTriggerer;
    }

    private static Map<String, Object> input(GlobalStreamId source, Grouping grouping) throws IOException, ClassNotFoundException {
        Map<String, Object> input = new LinkedHashMap<>();
        input.put("from", source.get_componentId());
        input.put("stream", source.get_streamId());
        String name = grouping.getSetField().getFieldName().replace('_', '-');
        if (grouping.is_set_custom_serialized()) {
            Components.deserialize(grouping.get_custom_serialized(), null);
        } else if (grouping.is_set_fields()) {
            name = grouping.get_fields().isEmpty() ? "global" : name;
            input.put("fields", grouping.get_fields());
        }
        input.put("grouping", name.startsWith("custom") ? "custom" : name);
        return input;
    }
}
