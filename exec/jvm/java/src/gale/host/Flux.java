package gale.host;

import java.io.IOException;
import java.lang.reflect.InvocationTargetException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Paths;
import java.util.ArrayList;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.apache.storm.Config;
import org.apache.storm.generated.GlobalStreamId;
import org.apache.storm.generated.Grouping;
import org.apache.storm.generated.NullStruct;
import org.apache.storm.generated.StormTopology;
import org.apache.storm.grouping.CustomStreamGrouping;
import org.apache.storm.grouping.PartialKeyGrouping;
import org.apache.storm.hooks.IWorkerHook;
import org.apache.storm.spout.SpoutOutputCollector;
import org.apache.storm.task.TopologyContext;
import org.apache.storm.topology.BoltDeclarer;
import org.apache.storm.topology.ComponentConfigurationDeclarer;
import org.apache.storm.topology.IBasicBolt;
import org.apache.storm.topology.IRichBolt;
import org.apache.storm.topology.IRichSpout;
import org.apache.storm.topology.IStatefulBolt;
import org.apache.storm.topology.IStatefulWindowedBolt;
import org.apache.storm.topology.IWindowedBolt;
import org.apache.storm.topology.OutputFieldsDeclarer;
import org.apache.storm.topology.TopologyBuilder;
import org.apache.storm.topology.base.BaseRichSpout;
import org.apache.storm.tuple.Fields;
import org.apache.storm.utils.ObjectReader;
import org.apache.storm.utils.Utils;

/** Builds the Java classes of a topology file into a topology. Every other component of the file is there as a spout that does nothing. */
public final class Flux {
    /** The key, in a component's config, that marks it as not Java's. */
    static final String FOREIGN = "gale.foreign";

    private final Beans beans = new Beans();
    private final TopologyBuilder builder = new TopologyBuilder();

    private Flux() {
    }

    /** Takes the path of the topology to write, that of its description, and that of the file's JSON. */
    public static void main(String[] args) throws IOException, ReflectiveOperationException {
        Map<String, Object> file = Json.map(Json.read(new String(Files.readAllBytes(Paths.get(args[2])), StandardCharsets.UTF_8)));
        Files.write(Paths.get(args[0]), Utils.thriftSerialize(new Flux().build(file)));
        Describe.main(args);
    }

    private StormTopology build(Map<String, Object> file) throws ReflectiveOperationException {
        for (Object entry : Json.list(file.get("components"))) {
            beans.named.put(String.valueOf(Json.map(entry).get("id")), beans.make(Json.map(entry)));
        }
        if (file.get("topologySource") != null) {
            return fromSource(Json.map(file.get("topologySource")), Json.map(file.get("config")));
        }
        Json.list(file.get("workerHooks")).forEach(hook -> builder.addWorkerHook(make(IWorkerHook.class, Json.map(hook))));
        for (Object entry : Json.list(file.get("parts"))) {
            Map<String, Object> part = Json.map(entry);
            try {
                add(part);
            } catch (IllegalStateException | IllegalArgumentException e) {
                throw new Launch.Refusal(part.get("at") + ": " + e.getMessage(), e);
            }
        }
        return builder.createTopology();
    }

    private StormTopology fromSource(Map<String, Object> definition, Map<String, Object> settings) throws ReflectiveOperationException {
        Object source = beans.make(definition);
        Config config = new Config();
        config.putAll(settings);
        try {
            String method = (String) definition.getOrDefault("methodName", "getTopology");
            return (StormTopology) Beans.call(source.getClass(), source, method, Collections.singletonList(config));
        } catch (IllegalArgumentException | ClassCastException | InvocationTargetException e) {
            throw new Launch.Refusal(definition.get("at") + ": " + (e.getCause() == null ? e.getMessage() : e.getCause()), e);
        }
    }

    private <T> T make(Class<T> wanted, Map<String, Object> definition) {
        Object object = beans.make(definition);
        if (!wanted.isInstance(object)) {
            throw new Launch.Refusal(definition.get("at") + ": " + object.getClass().getName() + " is no " + wanted.getSimpleName(), null);
        }
        return wanted.cast(object);
    }

    private void add(Map<String, Object> part) {
        String id = (String) part.get("id");
        if (part.get("className") == null) {
            builder.setSpout(id, new Foreign());
            return;
        }
        int parallelism = ObjectReader.getInt(part.get("parallelism"));
        ComponentConfigurationDeclarer<?> added = (Boolean) part.get("spout")
            ? builder.setSpout(id, make(IRichSpout.class, part), parallelism) : connect(addBolt(id, beans.make(part), parallelism), part);
        added.addConfigurations(Json.map(part.get("config")));
    }

    private BoltDeclarer addBolt(String id, Object bolt, int parallelism) {
        if (bolt instanceof IStatefulWindowedBolt) {
            return builder.setBolt(id, (IStatefulWindowedBolt<?>) bolt, parallelism);
        } else if (bolt instanceof IWindowedBolt) {
            return builder.setBolt(id, (IWindowedBolt) bolt, parallelism);
        } else if (bolt instanceof IStatefulBolt) {
            return builder.setBolt(id, (IStatefulBolt<?>) bolt, parallelism);
        } else if (bolt instanceof IRichBolt) {
            return builder.setBolt(id, (IRichBolt) bolt, parallelism);
        } else if (bolt instanceof IBasicBolt) {
            return builder.setBolt(id, (IBasicBolt) bolt, parallelism);
        }
        throw new IllegalArgumentException(bolt.getClass().getName() + " is no bolt");
    }

    private BoltDeclarer connect(BoltDeclarer bolt, Map<String, Object> part) {
        for (Object entry : Json.list(part.get("inputs"))) {
            Map<String, Object> input = Json.map(entry);
            bolt.grouping(new GlobalStreamId((String) input.get("from"), (String) input.get("stream")), groupingOf(input));
        }
        return bolt;
    }

    private Grouping groupingOf(Map<String, Object> input) {
        List<String> fields = new ArrayList<>();
        Json.list(input.get("fields")).forEach(field -> fields.add((String) field));
        String name = (String) input.get("grouping");
        switch (name) {
            case "fields":
            case "global":
                return Grouping.fields(fields);
            case "partial-key":
                return Grouping.custom_serialized(Utils.javaSerialize(new PartialKeyGrouping(fields.isEmpty() ? null : new Fields(fields))));
            case "custom":
                return Grouping.custom_serialized(Utils.javaSerialize(make(CustomStreamGrouping.class, Json.map(input.get("customClass")))));
            default:
                return new Grouping(Grouping._Fields.findByName(name.replace('-', '_')), new NullStruct());
        }
    }

    private static final class Foreign extends BaseRichSpout {
        private static final long serialVersionUID = 1;

        @Override
        public void open(Map<String, Object> conf, TopologyContext context, SpoutOutputCollector collector) {
        }

        @Override
        public void nextTuple() {
        }

        @Override
        public void declareOutputFields(OutputFieldsDeclarer declarer) {
        }

        @Override
        public Map<String, Object> getComponentConfiguration() {
            return new HashMap<>(Collections.singletonMap(FOREIGN, true));
        }
    }
}
