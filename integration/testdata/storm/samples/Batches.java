package samples;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.Paths;
import java.nio.file.StandardCopyOption;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;
import org.apache.storm.Config;
import org.apache.storm.StormSubmitter;
import org.apache.storm.drpc.LinearDRPCTopologyBuilder;
import org.apache.storm.task.TopologyContext;
import org.apache.storm.topology.BasicOutputCollector;
import org.apache.storm.topology.FailedException;
import org.apache.storm.topology.OutputFieldsDeclarer;
import org.apache.storm.topology.base.BaseBasicBolt;
import org.apache.storm.trident.TridentState;
import org.apache.storm.trident.TridentTopology;
import org.apache.storm.trident.operation.TridentCollector;
import org.apache.storm.trident.operation.builtin.Count;
import org.apache.storm.trident.operation.builtin.MapGet;
import org.apache.storm.trident.spout.IBatchSpout;
import org.apache.storm.trident.state.StateFactory;
import org.apache.storm.trident.state.TransactionalValue;
import org.apache.storm.trident.state.map.IBackingMap;
import org.apache.storm.trident.state.map.TransactionalMap;
import org.apache.storm.tuple.Fields;
import org.apache.storm.tuple.Tuple;
import org.apache.storm.tuple.Values;
import org.apache.storm.utils.DRPCClient;

/** Trident's exact counts, with a function that reads them. It takes a folder, a number of batches of 700, and a number of workers. */
public final class Batches {
    private Batches() {
    }

    public static void main(String[] args) throws Exception {
        Results results = new Results(args[0]);
        TridentTopology trident = new TridentTopology();
        StateFactory files = (conf, metrics, partition, partitions) -> TransactionalMap.build(new FileMap(results.folder));
        TridentState counts = trident.newStream("keys", new Keys(results, Integer.parseInt(args[1]))).shuffle()
            .groupBy(new Fields("key")).persistentAggregate(files, new Count(), new Fields("count")).parallelismHint(3);
        trident.newDRPCStream("count").groupBy(new Fields("args")).stateQuery(counts, new Fields("args"), new MapGet(), new Fields("count"));
        Config config = Results.config();
        config.setNumWorkers(Integer.parseInt(args[2]));
        config.setMaxSpoutPending(3);
        config.put(Config.TOPOLOGY_TRIDENT_BATCH_EMIT_INTERVAL_MILLIS, 50);
        StormSubmitter.submitTopology("batches", config, trident.build());
    }

    /** Submits a linear function, calls it, and prints the answers. */
    public static final class Shout extends BaseBasicBolt {
        private static final long serialVersionUID = 1;

        public static void main(String[] args) throws Exception {
            LinearDRPCTopologyBuilder builder = new LinearDRPCTopologyBuilder("shout");
            builder.addBolt(new Shout(), 2);
            StormSubmitter.submitTopology("shout", Results.config(), builder.createRemoteTopology());
            try (DRPCClient client = DRPCClient.getConfiguredClient(new Config())) {
                for (String word : args) {
                    try {
                        System.out.println(client.execute("shout", word));
                    } catch (org.apache.storm.generated.DRPCExecutionException e) {
                        System.out.println(e.get_type());
                    }
                }
            }
        }

        @Override
        public void execute(Tuple in, BasicOutputCollector out) {
            if (in.getString(1).isEmpty()) {
                throw new FailedException();
            }
            out.emit(new Values(in.getValue(0), in.getString(1) + "!"));
        }

        @Override
        public void declareOutputFields(OutputFieldsDeclarer declarer) {
            declarer.declare(new Fields("id", "result"));
        }
    }

    private static final class Keys implements IBatchSpout {
        private static final long serialVersionUID = 1;

        private final Results results;
        private final int batches;

        Keys(Results results, int batches) {
            this.results = results;
            this.batches = batches;
        }

        @Override
        public void open(Map<String, Object> conf, TopologyContext context) {
        }

        @Override
        public void emitBatch(long batch, TridentCollector out) {
            for (int n = 0; n < 700 && batch <= batches; n++) {
                out.emit(new Values("k" + n % 7));
            }
        }

        @Override
        public void ack(long batch) {
            results.add("batches", batch);
        }

        @Override
        public void close() {
        }

        @Override
        public Map<String, Object> getComponentConfiguration() {
            return null;
        }

        @Override
        public Fields getOutputFields() {
            return new Fields("key");
        }
    }

    /** A file for each key, with its last transaction and its count. */
    @SuppressWarnings("rawtypes")
    private static final class FileMap implements IBackingMap<TransactionalValue> {
        private final String folder;

        FileMap(String folder) {
            this.folder = folder;
        }

        @Override
        public List<TransactionalValue> multiGet(List<List<Object>> keys) {
            return keys.stream().map(key -> read(Paths.get(folder, "count-" + key.get(0)))).collect(Collectors.toList());
        }

        private static TransactionalValue read(Path file) {
            try {
                List<String> lines = Files.exists(file) ? Files.readAllLines(file) : Collections.emptyList();
                return lines.isEmpty() ? null : new TransactionalValue<>(Long.valueOf(lines.get(0)), Long.valueOf(lines.get(1)));
            } catch (IOException e) {
                throw new UncheckedIOException(e);
            }
        }

        @Override
        public void multiPut(List<List<Object>> keys, List<TransactionalValue> values) {
            try {
                for (int i = 0; i < keys.size(); i++) {
                    Path next = Files.write(Files.createTempFile(Paths.get(folder), "next", ""), (values.get(i).getTxid() + "\n" + values.get(i).getVal()).getBytes());
                    Files.move(next, Paths.get(folder, "count-" + keys.get(i).get(0)), StandardCopyOption.ATOMIC_MOVE);
                }
            } catch (IOException e) {
                throw new UncheckedIOException(e);
            }
        }
    }
}
