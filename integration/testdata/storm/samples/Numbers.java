package samples;

import java.util.ArrayDeque;
import java.util.Deque;
import java.util.Map;
import org.apache.storm.spout.SpoutOutputCollector;
import org.apache.storm.task.TopologyContext;
import org.apache.storm.topology.OutputFieldsDeclarer;
import org.apache.storm.topology.base.BaseRichSpout;
import org.apache.storm.tuple.Fields;
import org.apache.storm.tuple.Values;

/** Emits the numbers below a count, with their remainders by 7, until each has been acked. */
public final class Numbers extends BaseRichSpout {
    private static final long serialVersionUID = 1;

    private final Results results;
    private final int count;
    private final Deque<Integer> due = new ArrayDeque<>();
    private transient SpoutOutputCollector out;
    private String id;
    private int acked;

    public Numbers(Results results, int count) {
        this.results = results;
        this.count = count;
    }

    @Override
    public void open(Map<String, Object> conf, TopologyContext context, SpoutOutputCollector collector) {
        out = collector;
        id = context.getThisComponentId();
        for (int n = 0; n < count; n++) {
            due.add(n);
        }
    }

    @Override
    public void nextTuple() {
        Integer n = due.poll();
        if (n != null) {
            out.emit(new Values(n, "k" + n % 7), n);
        }
    }

    @Override
    public void ack(Object n) {
        if (++acked == count) {
            results.add("acked", id);
        }
    }

    @Override
    public void fail(Object n) {
        due.add((Integer) n);
    }

    @Override
    public void close() {
        results.add("closed", id);
    }

    @Override
    public void declareOutputFields(OutputFieldsDeclarer declarer) {
        declarer.declare(new Fields("n", "key"));
    }
}
