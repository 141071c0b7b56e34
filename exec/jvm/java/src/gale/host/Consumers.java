package gale.host;

import java.net.UnknownHostException;
import java.util.ArrayList;
import java.util.Collection;
import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;
import org.apache.storm.Config;
import org.apache.storm.Constants;
import org.apache.storm.metric.MetricsConsumerBolt;
import org.apache.storm.metric.api.IMetricsConsumer.DataPoint;
import org.apache.storm.metric.api.IMetricsConsumer.TaskInfo;
import org.apache.storm.metric.filter.FilterByMetricName;
import org.apache.storm.metric.util.DataPointExpander;
import org.apache.storm.task.IBolt;
import org.apache.storm.task.OutputCollector;
import org.apache.storm.task.TopologyContext;
import org.apache.storm.tuple.Tuple;
import org.apache.storm.tuple.TupleImpl;
import org.apache.storm.tuple.Values;
import org.apache.storm.utils.ObjectReader;
import org.apache.storm.utils.Utils;
import org.slf4j.LoggerFactory;

/** A JVM's instances of the registered metrics consumers. Each is inside Storm's own bolt for them, which gives it a filter, a queue and a thread. */
final class Consumers {
    private final List<IBolt> bolts = new ArrayList<>();
    private boolean started;

    private static final class Collector extends OutputCollector {
        Collector() {
            super(null);
        }

        @Override
        public void ack(Tuple input) {
        }

        @Override
        public void reportError(Throwable e) {
            LoggerFactory.getLogger(Consumers.class).error("a metrics consumer has reported an error", e);
        }
    }

    /** Only the first call does anything. A consumer that cannot start is left out, since the topology does not depend on it. */
    synchronized void start(Map<String, Object> conf, TopologyContext context) {
        if (started) {
            return;
        }
        started = true;
        for (Object registered : Json.list(conf.get(Config.TOPOLOGY_METRICS_CONSUMER_REGISTER))) {
            try {
                IBolt bolt = boltFor(Json.map(registered));
                bolt.prepare(conf, context, new Collector());
                bolts.add(bolt);
            } catch (ReflectiveOperationException | RuntimeException | LinkageError e) {
                LoggerFactory.getLogger(Consumers.class).error("the metrics consumer {} did not start, and gets nothing", Json.map(registered).get("class"), e);
            }
        }
    }

    /** The type of the constructor's filter differs between Storm's versions. */
    private static IBolt boltFor(Map<String, Object> one) throws ReflectiveOperationException {
        return (IBolt) MetricsConsumerBolt.class.getConstructors()[0].newInstance(one.get("class"), one.get("argument"),
            ObjectReader.getInt(one.get("max.retain.metric.tuples"), 100), new FilterByMetricName(texts(one.get("whitelist")), texts(one.get("blacklist"))),
            new DataPointExpander(ObjectReader.getBoolean(one.get("expandMapType"), false), ObjectReader.getString(one.get("metricNameSeparator"), ".")));
    }

    private static List<String> texts(Object list) {
        return Json.list(list).stream().map(String::valueOf).collect(Collectors.toList());
    }

    /** Hands over what a task has measured in a period. */
    synchronized void give(TopologyContext context, int seconds, Collection<DataPoint> points) {
        if (bolts.isEmpty() || points.isEmpty()) {
            return;
        }
        long now = System.currentTimeMillis() / 1000;
        TaskInfo info = new TaskInfo(host(), context.getThisWorkerPort(), context.getThisComponentId(), context.getThisTaskId(), now, seconds);
        Tuple tuple = new TupleImpl(context, new Values(info, points), context.getThisComponentId(), context.getThisTaskId(), Constants.METRICS_STREAM_ID);
        bolts.forEach(bolt -> bolt.execute(tuple));
    }

    private static String host() {
        try {
            return Utils.hostname();
        } catch (UnknownHostException nameless) {
            return "localhost";
        }
    }

    synchronized void stop() {
        bolts.forEach(IBolt::cleanup);
    }
}
