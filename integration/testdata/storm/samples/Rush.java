package samples;

import java.util.ArrayList;
import java.util.BitSet;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import org.apache.storm.Config;
import org.apache.storm.StormSubmitter;
import org.apache.storm.metric.api.CountMetric;
import org.apache.storm.task.OutputCollector;
import org.apache.storm.task.TopologyContext;
import org.apache.storm.topology.OutputFieldsDeclarer;
import org.apache.storm.topology.TopologyBuilder;
import org.apache.storm.topology.base.BaseRichBolt;
import org.apache.storm.tuple.Fields;
import org.apache.storm.tuple.Tuple;
import org.apache.storm.tuple.Values;
import org.apache.storm.utils.TupleUtils;
import org.slf4j.LoggerFactory;

/** So many numbers that they travel in large batches, among which some are kept, failed, or crash their bolt. It takes a folder. */
public final class Rush {
    private static final int COUNT = 100_000;
    /** It travels as an object whose class is not registered, and fails until the folder has "mended". */
    private static final int BAD = 5000;

    private Rush() {
    }

    public static void main(String[] args) throws Exception {
        Results results = new Results(args[0]);
        TopologyBuilder builder = new TopologyBuilder();
        builder.setSpout("numbers", new Numbers(results, COUNT));
        builder.setBolt("mix", new Mix(results), 2).shuffleGrouping("numbers").addConfiguration(Config.TOPOLOGY_TICK_TUPLE_FREQ_SECS, 1);
        builder.setBolt("end", new End(results), 2).fieldsGrouping("mix", new Fields("n"));
        Config config = Results.config();
        config.setMessageTimeoutSecs(600); // so that a lost ack is not made good
        config.put("topology.max.attempts", 4);
        config.registerMetricsConsumer(Consumer.class, args[0], 1);
        StormSubmitter.submitTopology("rush", config, builder.createTopology());
    }

    private abstract static class Bolt extends BaseRichBolt {
        private static final long serialVersionUID = 1;

        final Results results;
        transient OutputCollector out;
        transient TopologyContext context;

        Bolt(Results results) {
            this.results = results;
        }

        @Override
        public void prepare(Map<String, Object> conf, TopologyContext topology, OutputCollector collector) {
            out = collector;
            context = topology;
        }

        @Override
        public void declareOutputFields(OutputFieldsDeclarer declarer) {
            declarer.declare(new Fields("n", "with"));
        }
    }

    private static final class Mix extends Bolt {
        private static final long serialVersionUID = 1;

        private final ArrayList<Tuple> kept = new ArrayList<>();

        Mix(Results results) {
            super(results);
        }

        @Override
        public void execute(Tuple in) {
            int n = TupleUtils.isTick(in) ? -1 : in.getInteger(0);
            if (n < 0) {
                LoggerFactory.getLogger(Rush.class).debug("a tick has come");
                new ArrayList<>(kept).forEach(one -> pass(Collections.singletonList(one), null));
                kept.clear();
            } else if (n == 70_001 && results.firstTime("crash")) {
                throw new IllegalStateException("in the midst of a batch");
            } else if (n % 20_000 == 2 && results.firstTime("failure" + n)) {
                out.fail(in);
            } else if (n % 1000 == 3) {
                context.getSharedExecutor().execute(() -> pass(Collections.singletonList(in), null));
            } else if (n % 100 == 4 || n % 100 == 5) {
                kept.add(in);
                if (kept.size() == 2) {
                    pass(kept, null);
                    kept.clear();
                }
            } else if (n == BAD) {
                Core.Point point = new Core.Point();
                point.x = n;
                pass(Collections.singletonList(in), point);
            } else {
                pass(Collections.singletonList(in), null);
            }
        }

        private void pass(List<Tuple> inputs, Object with) {
            inputs.forEach(in -> out.emit(inputs, new Values(in.getValue(0), with)));
            inputs.forEach(out::ack);
        }
    }

    /** Fails some numbers once, which reach it again only if they were anchored. */
    private static final class End extends Bolt {
        private static final long serialVersionUID = 1;

        private final BitSet seen = new BitSet();
        private transient CountMetric fresh;

        End(Results results) {
            super(results);
        }

        @Override
        @SuppressWarnings("deprecation")
        public void prepare(Map<String, Object> conf, TopologyContext topology, OutputCollector collector) {
            super.prepare(conf, topology, collector);
            fresh = topology.registerMetric("fresh", new CountMetric(), 3);
        }

        @Override
        public void execute(Tuple in) {
            int n = in.getInteger(0);
            if (n == BAD && results.lacks("mended") || n % 10_000 >= 9000 && n % 1000 < 8 && results.firstTime("refusal" + n)) {
                out.fail(in);
                return;
            }
            if (n == BAD) {
                results.add("resent", in.getValue(1).getClass().getSimpleName() + " " + in.getValue(1));
            } else if (!seen.get(n)) {
                seen.set(n);
                fresh.incr();
            }
            out.ack(in);
        }
    }
}
