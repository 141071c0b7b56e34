package samples;

import java.util.Map;
import org.apache.storm.Config;
import org.apache.storm.StormSubmitter;
import org.apache.storm.bolt.JoinBolt;
import org.apache.storm.streams.Pair;
import org.apache.storm.streams.StreamBuilder;
import org.apache.storm.streams.windowing.TumblingWindows;
import org.apache.storm.task.OutputCollector;
import org.apache.storm.task.TopologyContext;
import org.apache.storm.topology.TopologyBuilder;
import org.apache.storm.topology.base.BaseWindowedBolt;
import org.apache.storm.tuple.Fields;
import org.apache.storm.windowing.TupleWindow;

/** Submits two topologies: a windowed bolt beside a join, and one of the Streams API. It takes a folder. */
public final class Windows {
    private Windows() {
    }

    public static void main(String[] args) throws Exception {
        Results results = new Results(args[0]);
        Config config = Results.config();
        config.setMessageTimeoutSecs(3600); // Storm never acks the last window by count, and a replay would make more
        TopologyBuilder builder = new TopologyBuilder();
        builder.setSpout("left", new Numbers(results, 100));
        builder.setSpout("right", new Numbers(results, 50));
        builder.setBolt("sums", new Sums(results).withTumblingWindow(BaseWindowedBolt.Count.of(10))).globalGrouping("left");
        JoinBolt join = new JoinBolt("left", "n").join("right", "n", "left").select("left:n, right:key").withTumblingWindow(BaseWindowedBolt.Count.of(150));
        builder.setBolt("join", join).fieldsGrouping("left", new Fields("n")).fieldsGrouping("right", new Fields("n"));
        builder.setBolt("joined", tuple -> results.add("joined", tuple.getValues())).shuffleGrouping("join");
        StormSubmitter.submitTopology("windows", config, builder.createTopology());

        StreamBuilder streams = new StreamBuilder();
        streams.newStream(new Numbers(results, 70), tuple -> tuple.getString(1)).window(TumblingWindows.of(BaseWindowedBolt.Count.of(70)))
            .mapToPair(key -> Pair.of(key, 1)).countByKey().forEach(pair -> results.add("streams", pair.getFirst() + " " + pair.getSecond()));
        StormSubmitter.submitTopology("streams", config, streams.build());
    }

    /** Submits a window that never fills. */
    public static final class Open {
        private Open() {
        }

        public static void main(String[] args) throws Exception {
            Results results = new Results(args[0]);
            TopologyBuilder builder = new TopologyBuilder();
            builder.setSpout("few", new Numbers(results, 5));
            builder.setBolt("sums", new Sums(results).withTumblingWindow(BaseWindowedBolt.Count.of(10))).globalGrouping("few");
            StormSubmitter.submitTopology("open", new Config(), builder.createTopology());
        }
    }

    public static final class Sums extends BaseWindowedBolt {
        private static final long serialVersionUID = 1;

        private final Results results;

        public Sums(Results results) {
            this.results = results;
        }

        @Override
        public void prepare(Map<String, Object> conf, TopologyContext context, OutputCollector collector) {
        }

        @Override
        public void execute(TupleWindow window) {
            results.add("sums", window.get().stream().mapToInt(tuple -> tuple.getInteger(0)).sum());
        }
    }
}
