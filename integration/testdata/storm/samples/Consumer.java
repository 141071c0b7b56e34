package samples;

import java.util.Collection;
import java.util.Map;
import org.apache.storm.metric.api.IMetricsConsumer;
import org.apache.storm.task.IErrorReporter;
import org.apache.storm.task.TopologyContext;

/** A consumer of metrics, which writes the sum of the counts so far. */
public final class Consumer implements IMetricsConsumer {
    private Results results;
    private long sum;

    @Override
    public void prepare(Map<String, Object> conf, Object folder, TopologyContext context, IErrorReporter errors) {
        results = new Results((String) folder);
    }

    @Override
    public void handleDataPoints(TaskInfo task, Collection<DataPoint> points) {
        for (DataPoint point : points) {
            sum += (Long) point.value;
            results.add("consumed", task.srcComponentId + " " + point.name + " " + task.updateIntervalSecs + " " + sum);
        }
    }

    @Override
    public void cleanup() {
        results.add("closed", "consumer");
    }
}
