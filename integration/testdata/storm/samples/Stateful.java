package samples;

import java.util.HashSet;
import java.util.Map;
import org.apache.storm.Config;
import org.apache.storm.StormSubmitter;
import org.apache.storm.state.KeyValueState;
import org.apache.storm.task.OutputCollector;
import org.apache.storm.task.TopologyContext;
import org.apache.storm.topology.TopologyBuilder;
import org.apache.storm.topology.base.BaseStatefulBolt;
import org.apache.storm.tuple.Fields;
import org.apache.storm.tuple.Tuple;

/** Keeps each key's numbers in the default store, and writes how many it finds there when it starts. It takes a folder, a count and a parallelism. */
public final class Stateful {
    private Stateful() {
    }

    public static void main(String[] args) throws Exception {
        Results results = new Results(args[0]);
        TopologyBuilder builder = new TopologyBuilder();
        builder.setSpout("numbers", new Numbers(results, Integer.parseInt(args[1])));
        builder.setBolt("keep", new Keep(results), Integer.parseInt(args[2])).fieldsGrouping("numbers", new Fields("key"));
        Config config = Results.config();
        config.put(Config.TOPOLOGY_STATE_CHECKPOINT_INTERVAL, 200);
        StormSubmitter.submitTopology("stateful", config, builder.createTopology());
    }

    public static final class Keep extends BaseStatefulBolt<KeyValueState<String, HashSet<Integer>>> {
        private static final long serialVersionUID = 1;

        private final Results results;
        private transient KeyValueState<String, HashSet<Integer>> state;
        private transient OutputCollector out;

        public Keep(Results results) {
            this.results = results;
        }

        @Override
        public void prepare(Map<String, Object> conf, TopologyContext context, OutputCollector collector) {
            out = collector;
        }

        @Override
        public void initState(KeyValueState<String, HashSet<Integer>> restored) {
            state = restored;
            state.forEach(entry -> results.add("restored", entry.getKey() + " " + entry.getValue().size()));
        }

        @Override
        public void execute(Tuple in) {
            if (state.get(in.getString(1)) == null) {
                state.put(in.getString(1), new HashSet<>());
            }
            state.get(in.getString(1)).add(in.getInteger(0)); // in place, as Storm's own default store allows
            out.ack(in);
        }
    }
}
