import java.io.IOException;
import java.io.InputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import org.apache.storm.Config;
import org.apache.storm.LocalCluster;
import org.apache.storm.StormSubmitter;
import org.apache.storm.hooks.BaseWorkerHook;
import org.apache.storm.spout.SpoutOutputCollector;
import org.apache.storm.task.OutputCollector;
import org.apache.storm.task.ShellBolt;
import org.apache.storm.task.TopologyContext;
import org.apache.storm.task.WorkerUserContext;
import org.apache.storm.topology.IRichBolt;
import org.apache.storm.topology.OutputFieldsDeclarer;
import org.apache.storm.topology.TopologyBuilder;
import org.apache.storm.topology.base.BaseRichBolt;
import org.apache.storm.topology.base.BaseRichSpout;
import org.apache.storm.tuple.Fields;
import org.apache.storm.tuple.Tuple;
import org.apache.storm.tuple.Values;

/** The workloads on Storm. Every system property that starts with "topology." is topology config. With an argument, it submits the word count to a cluster. */
public final class StormPeer {
    private static final boolean CHAIN = "chain".equals(System.getProperty("job"));
    private static final boolean ACKING = Integer.getInteger("topology.acker.executors", 1) > 0;

    public static void main(String[] args) throws Exception {
        Config config = new Config();
        for (String key : System.getProperties().stringPropertyNames()) {
            if (key.startsWith("topology.")) {
                config.put(key, typed(System.getProperty(key)));
            }
        }
        TopologyBuilder builder = new TopologyBuilder();
        builder.setSpout("0", new Source(), 1);
        if (CHAIN) {
            for (int i = 1; i < 10; i++) {
                builder.setBolt("" + i, new Step(), 1).shuffleGrouping("" + (i - 1));
            }
            builder.setBolt("sum", new Count(), 1).shuffleGrouping("9");
        } else {
            IRichBolt split = System.getProperty("script") == null ? new Split() : new Script();
            builder.setBolt("split", split, 2).shuffleGrouping("0");
            builder.setBolt("count", new Count(), 2).fieldsGrouping("split", new Fields("value"));
        }
        if (args.length > 0) {
            builder.addWorkerHook(new Finisher());
            StormSubmitter.submitTopology("bench", config, builder.createTopology());
            return;
        }
        // With this setting, workers in one JVM serialize their tuples and send them through Netty.
        LocalCluster cluster = new LocalCluster.Builder().withSupervisors(1)
                .withDaemonConf(Config.STORM_LOCAL_MODE_ZMQ, Integer.getInteger("topology.workers", 1) > 1).build();
        cluster.submitTopology("bench", config, builder.createTopology());
        Round.finish(CHAIN ? 1 : 10, ACKING);
    }

    private static Object typed(String text) {
        if (text.matches("\\d+")) {
            return Integer.valueOf(text);
        }
        if (text.matches("\\d+\\.\\d+")) {
            return Double.valueOf(text);
        }
        return text.matches("true|false") ? Boolean.valueOf(text) : text;
    }

    static final class Finisher extends BaseWorkerHook {
        @Override
        public void start(Map<String, Object> config, WorkerUserContext context) {
            Thread finishing = new Thread(Round::finishApart);
            finishing.setDaemon(true);
            finishing.start();
        }
    }

    static final class Source extends BaseRichSpout {
        private transient SpoutOutputCollector out;
        private long padAt;

        @Override
        public void open(Map<String, Object> config, TopologyContext context, SpoutOutputCollector collector) {
            out = collector;
        }

        @Override
        public void nextTuple() {
            long number = Round.due();
            if (number >= 0) {
                out.emit(new Values(CHAIN ? (Object) number : Round.line(number)), ACKING ? (Object) number : null);
            } else if (Round.ended() && System.nanoTime() - padAt > 10_000_000) {
                // After backpressure, Storm leaves a last batch unflushed until more follows. Padding pushes it out, and is not counted.
                padAt = System.nanoTime();
                out.emit(new Values(CHAIN ? (Object) Long.MIN_VALUE : ".a .b .c .d"), ACKING ? (Object) (-1L) : null);
            }
        }

        @Override
        public void ack(Object id) {
            if ((Long) id >= 0) {
                Round.acked((Long) id);
            }
        }

        @Override
        public void fail(Object id) {
            if ((Long) id >= 0) {
                Round.FAILED.incrementAndGet();
            }
        }

        @Override
        public void declareOutputFields(OutputFieldsDeclarer declarer) {
            declarer.declare(new Fields("value"));
        }
    }

    abstract static class Bolt extends BaseRichBolt {
        transient OutputCollector out;

        @Override
        public void prepare(Map<String, Object> config, TopologyContext context, OutputCollector collector) {
            out = collector;
        }

        void emit(Tuple anchor, Object value) {
            List<Object> values = new Values(value);
            if (ACKING) {
                out.emit(anchor, values);
            } else {
                out.emit(values);
            }
        }

        @Override
        public void declareOutputFields(OutputFieldsDeclarer declarer) {
            declarer.declare(new Fields("value"));
        }
    }

    static final class Split extends Bolt {
        @Override
        public void execute(Tuple in) {
            Round.split(in.getString(0), word -> emit(in, word));
            out.ack(in);
        }
    }

    /** Runs a script on Storm's own Python module. */
    static final class Script extends ShellBolt implements IRichBolt {
        Script() throws IOException {
            super(System.getProperty("python"), System.getProperty("script"));
            Path folder = Path.of(System.getProperty("out"));
            try (InputStream module = StormPeer.class.getResourceAsStream("/resources/storm.py")) {
                Files.copy(module, folder.resolve("storm.py"));
            }
            setEnv(Map.of("PYTHONPATH", folder.toString()));
            changeChildCWD(false);
        }

        @Override
        public void declareOutputFields(OutputFieldsDeclarer declarer) {
            declarer.declare(new Fields("value"));
        }

        @Override
        public Map<String, Object> getComponentConfiguration() {
            return null;
        }
    }

    static final class Step extends Bolt {
        @Override
        public void execute(Tuple in) {
            emit(in, in.getLong(0) + 1);
            out.ack(in);
        }
    }

    static final class Count extends Bolt {
        private transient Round.Tally tally;

        @Override
        public void prepare(Map<String, Object> config, TopologyContext context, OutputCollector collector) {
            super.prepare(config, context, collector);
            tally = new Round.Tally(context.getThisWorkerPort());
        }

        @Override
        public void execute(Tuple in) {
            if (CHAIN && in.getLong(0) >= 0) {
                tally.add("sum", in.getLong(0) + 1);
            } else if (!CHAIN && in.getString(0).charAt(0) != '.') {
                tally.add(in.getString(0), 1);
            }
            out.ack(in);
        }
    }
}
