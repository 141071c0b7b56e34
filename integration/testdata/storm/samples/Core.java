package samples;

import com.codahale.metrics.Counter;
import java.math.BigDecimal;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ExecutorService;
import java.util.stream.Collectors;
import org.apache.storm.Config;
import org.apache.storm.StormSubmitter;
import org.apache.storm.generated.GlobalStreamId;
import org.apache.storm.grouping.CustomStreamGrouping;
import org.apache.storm.hooks.BaseTaskHook;
import org.apache.storm.hooks.BaseWorkerHook;
import org.apache.storm.hooks.info.BoltAckInfo;
import org.apache.storm.task.OutputCollector;
import org.apache.storm.task.ShellBolt;
import org.apache.storm.task.TopologyContext;
import org.apache.storm.task.WorkerTopologyContext;
import org.apache.storm.topology.IRichBolt;
import org.apache.storm.topology.OutputFieldsDeclarer;
import org.apache.storm.topology.TopologyBuilder;
import org.apache.storm.topology.base.BaseRichBolt;
import org.apache.storm.tuple.Fields;
import org.apache.storm.tuple.Tuple;
import org.apache.storm.tuple.Values;
import org.apache.storm.utils.TupleUtils;
import org.slf4j.LoggerFactory;

/** Every grouping, values of many classes, ticks, hooks, metrics, other threads, a shell bolt and a crash. It takes a folder and a number of workers. */
public final class Core {
    private Core() {
    }

    public static void main(String[] args) throws Exception {
        Results results = new Results(args[0]);
        TopologyBuilder builder = new TopologyBuilder();
        builder.setSpout("numbers", new Numbers(results, 200));
        builder.setBolt("fan", new Fan(results), 2).shuffleGrouping("numbers").addConfiguration(Config.TOPOLOGY_TICK_TUPLE_FREQ_SECS, 1);
        builder.setBolt("fields", new Seen(results), 3).fieldsGrouping("fan", new Fields("key"));
        builder.setBolt("all", new Seen(results), 2).allGrouping("fan");
        builder.setBolt("global", new Seen(results), 2).globalGrouping("fan");
        builder.setBolt("custom", new Seen(results), 2).customGrouping("fan", new ByParity());
        builder.setBolt("direct", new Seen(results), 3).directGrouping("fan", "chosen");
        builder.setBolt("shell", new Doubler()).localOrShuffleGrouping("numbers");
        builder.setBolt("doubled", tuple -> results.add("doubled", tuple.getValue(0))).noneGrouping("shell");
        builder.setBolt("values", tuple -> results.add("values", describe(tuple.getValues()))).shuffleGrouping("fan", "rejected");
        builder.addWorkerHook(new Farewell(results));
        Config config = Results.config();
        config.setNumWorkers(Integer.parseInt(args[1]));
        if (Integer.parseInt(args[1]) > 1) { // within one worker an object needs no serializer
            config.registerSerialization(Point.class);
            config.registerSerialization(BigDecimal.class);
        }
        config.put("topology.worker.childopts", "-Xmx200m -Dflavour=mint");
        StormSubmitter.submitTopology("core", config, builder.createTopology());
    }

    static String describe(List<Object> values) {
        return values.stream().map(v -> v == null ? "null" : v.getClass().getSimpleName() + ":" + (v instanceof byte[] ? Arrays.toString((byte[]) v)
            : v instanceof List ? describe(new ArrayList<>((List<?>) v)) : v)).collect(Collectors.joining(" ", "(", ")"));
    }

    /** A class that gale has no type for. */
    public static final class Point {
        int x;

        @Override
        public String toString() {
            return "at" + x;
        }
    }

    private static final class Fan extends BaseRichBolt {
        private static final long serialVersionUID = 1;

        private final Results results;
        private transient OutputCollector out;
        private transient TopologyContext context;
        private transient Counter fanned;

        Fan(Results results) {
            this.results = results;
        }

        @Override
        public void prepare(Map<String, Object> conf, TopologyContext topology, OutputCollector collector) {
            out = collector;
            context = topology;
            fanned = context.registerCounter("fanned");
            context.addTaskHook(new BaseTaskHook() {
                @Override
                public void boltAck(BoltAckInfo info) {
                    results.add("hooked", info.tuple.getValue(0));
                }
            });
            LoggerFactory.getLogger(Fan.class).warn("prepared with {} and a small heap: {}", System.getProperty("flavour"), Runtime.getRuntime().maxMemory() < 250 << 20);
        }

        @Override
        public void execute(Tuple in) {
            if (TupleUtils.isTick(in)) {
                results.add("ticks", in.getSourceComponent() + " " + in.getValueByField("rate_secs"));
            } else if (in.getInteger(0) == 50 && results.firstTime("crash")) {
                throw new IllegalStateException("fifty");
            } else if (in.getInteger(0) == 60 && results.firstTime("failure")) {
                out.fail(in);
            } else {
                ExecutorService elsewhere = context.getSharedExecutor();
                elsewhere.execute(() -> fan(in));
            }
        }

        private synchronized void fan(Tuple in) {
            int n = in.getInteger(0);
            results.add("targets", out.emit(in, in.getValues()).stream().map(context::getComponentId).sorted().collect(Collectors.toList()));
            out.emitDirect(context.getComponentTasks("direct").get(n % 3), "chosen", in, in.getValues());
            if (n == 0) {
                Point point = new Point();
                point.x = 3;
                Map<String, Object> map = new HashMap<>(Collections.singletonMap("a", 1));
                out.emit("rejected", in, new Values(-1, 1L << 40, (short) 2, (byte) 3, 1.5f, 2.5, true, null, "é𝄞", new byte[] {1, 2},
                    new ArrayList<>(Arrays.asList(1, "x", point)), map, new BigDecimal("1.10")));
            }
            fanned.inc();
            out.ack(in);
        }

        @Override
        public void declareOutputFields(OutputFieldsDeclarer declarer) {
            declarer.declare(new Fields("n", "key"));
            declarer.declareStream("chosen", true, new Fields("n", "key"));
            declarer.declareStream("rejected", new Fields("a b c d e f g h i j k l m".split(" ")));
        }
    }

    private static final class Seen extends BaseRichBolt {
        private static final long serialVersionUID = 1;

        private final Results results;
        private transient OutputCollector out;
        private transient TopologyContext context;

        Seen(Results results) {
            this.results = results;
        }

        @Override
        public void prepare(Map<String, Object> conf, TopologyContext topology, OutputCollector collector) {
            out = collector;
            context = topology;
        }

        @Override
        public void execute(Tuple in) {
            results.add(context.getThisComponentId(), in.getIntegerByField("n") + " " + context.getThisTaskIndex());
            out.ack(in);
        }

        @Override
        public void declareOutputFields(OutputFieldsDeclarer declarer) {
        }
    }

    public static final class ByParity implements CustomStreamGrouping {
        private static final long serialVersionUID = 1;

        private List<Integer> tasks;

        @Override
        public void prepare(WorkerTopologyContext context, GlobalStreamId stream, List<Integer> targets) {
            tasks = targets;
        }

        @Override
        public List<Integer> chooseTasks(int sender, List<Object> values) {
            return Collections.singletonList(tasks.get((Integer) values.get(0) % 2));
        }
    }

    private static final class Doubler extends ShellBolt implements IRichBolt {
        private static final long serialVersionUID = 1;

        Doubler() {
            super("python3", "double.py");
        }

        @Override
        public void declareOutputFields(OutputFieldsDeclarer declarer) {
            declarer.declare(new Fields("n"));
        }

        @Override
        public Map<String, Object> getComponentConfiguration() {
            return null;
        }
    }

    public static final class Farewell extends BaseWorkerHook {
        private static final long serialVersionUID = 1;

        private final Results results;

        public Farewell(Results results) {
            this.results = results;
        }

        @Override
        public void shutdown() {
            results.add("closed", "worker");
        }
    }
}
