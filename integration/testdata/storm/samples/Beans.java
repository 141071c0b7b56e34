package samples;

import java.math.BigDecimal;
import java.util.Map;
import java.util.concurrent.TimeUnit;
import org.apache.storm.generated.StormTopology;
import org.apache.storm.topology.BasicOutputCollector;
import org.apache.storm.topology.OutputFieldsDeclarer;
import org.apache.storm.topology.TopologyBuilder;
import org.apache.storm.topology.base.BaseBasicBolt;
import org.apache.storm.tuple.Fields;
import org.apache.storm.tuple.Tuple;
import org.apache.storm.tuple.Values;

/** Classes for Flux files. */
public final class Beans {
    /** Is a topologySource. */
    public StormTopology getTopology(Map<String, Object> config) {
        TopologyBuilder builder = new TopologyBuilder();
        Results results = new Results((String) config.get("folder"));
        builder.setSpout("sourced", new Numbers(results, 3));
        builder.setBolt("note", new Note(results, "sourced")).shuffleGrouping("sourced");
        return builder.createTopology();
    }

    /** Emits a key, and an amount times a factor. It is made in each of the ways that Flux has. */
    public static final class Scale extends BaseBasicBolt {
        private static final long serialVersionUID = 1;

        public TimeUnit unit;
        private long factor;
        private String prefix;
        private String[] fields;

        public static Scale by(long factor) {
            Scale scale = new Scale();
            scale.factor = factor;
            return scale;
        }

        public void setPrefix(String text) {
            prefix = text;
        }

        public void emits(String... names) {
            fields = names;
        }

        @Override
        public void execute(Tuple in, BasicOutputCollector out) {
            BigDecimal amount = new BigDecimal(in.getStringByField("amount"));
            out.emit(new Values(prefix + in.getStringByField("key"), amount.multiply(BigDecimal.valueOf(unit.toSeconds(factor)))));
        }

        @Override
        public void declareOutputFields(OutputFieldsDeclarer declarer) {
            declarer.declare(new Fields(fields));
        }
    }

    /** Writes each tuple with its task's index, its source and the classes of its values. */
    public static final class Note extends BaseBasicBolt {
        private static final long serialVersionUID = 1;

        private final Results results;
        private final String file;
        private int index;

        public Note(Results results, String file) {
            this.results = results;
            this.file = file;
        }

        @Override
        public void prepare(Map<String, Object> conf, org.apache.storm.task.TopologyContext context) {
            index = context.getThisTaskIndex();
        }

        @Override
        public void execute(Tuple in, BasicOutputCollector out) {
            results.add(file, index + " " + in.getSourceComponent() + " " + in.getFields().toList() + " " + Core.describe(in.getValues()));
        }

        @Override
        public void declareOutputFields(OutputFieldsDeclarer declarer) {
        }
    }
}
