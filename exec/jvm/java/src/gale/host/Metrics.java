package gale.host;

import com.codahale.metrics.Counting;
import com.codahale.metrics.Sampling;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.TimeUnit;
import org.apache.storm.metric.api.CountMetric;
import org.apache.storm.metric.api.IMetric;
import org.apache.storm.metric.api.IMetricsConsumer.DataPoint;
import org.apache.storm.metric.api.MultiCountMetric;
import org.apache.storm.metrics2.StormMetricRegistry;

/**
 * Reports a task's metrics of both of Storm's kinds to gale, and those of the older kind to their consumers.
 * It runs on the task's thread, since the older kind has no locks.
 */
final class Metrics {
    private static final long PERIOD_NANOS = TimeUnit.SECONDS.toNanos(2);

    /** By period in seconds, task and name. */
    final Map<Integer, Map<Integer, Map<String, IMetric>>> registered = new HashMap<>();
    final StormMetricRegistry registry = new StormMetricRegistry();

    private final Link link;
    private final Task owner;
    private final int task;
    /** By name, what the consumers have yet to be given. Counts are read more often than their period, and add up here. */
    private final Map<String, Object> gathered = new HashMap<>();
    private final Map<String, Long> counted = new HashMap<>();
    private final Map<Integer, Long> taken = new HashMap<>();
    private long reported = System.nanoTime();

    Metrics(Task owner) {
        this.owner = owner;
        link = owner.link;
        task = owner.id;
    }

    void reportIfDue() {
        if (System.nanoTime() - reported >= PERIOD_NANOS) {
            report();
        }
    }

    void report() {
        long before = reported;
        reported = System.nanoTime();
        registry.getTaskGauges(task).forEach((name, gauge) -> send(Message.GAUGE, name, gauge.getValue()));
        registry.getTaskCounters(task).forEach(this::count);
        registry.getTaskMeters(task).forEach(this::count);
        registry.getTaskHistograms(task).forEach(this::sample);
        registry.getTaskTimers(task).forEach(this::sample);
        registered.forEach((seconds, byTask) -> {
            boolean due = reported - taken.computeIfAbsent(seconds, first -> before) >= TimeUnit.SECONDS.toNanos(seconds);
            if (due) {
                taken.put(seconds, reported);
            }
            List<DataPoint> points = new ArrayList<>();
            byTask.get(task).forEach((name, metric) -> {
                boolean counts = metric instanceof CountMetric || metric instanceof MultiCountMetric;
                Object value = counts || due ? metric.getValueAndReset() : null;
                if (value != null) {
                    send(counts ? Message.COUNT : Message.GAUGE, name, value);
                    gathered.merge(name, value, Metrics::sum);
                }
                if (due && gathered.containsKey(name)) {
                    points.add(new DataPoint(name, gathered.remove(name)));
                }
            });
            owner.worker.consumers.give(owner.context, seconds, points);
        });
    }

    private static Object sum(Object before, Object more) {
        if (before instanceof Map && more instanceof Map) {
            Map<Object, Object> sums = new HashMap<>((Map<?, ?>) before);
            ((Map<?, ?>) more).forEach((key, count) -> sums.merge(key, count, Metrics::sum));
            return sums;
        }
        return before instanceof Long && more instanceof Long ? (Object) ((Long) before + (Long) more) : more;
    }

    /** A counter that has been counted down adds nothing until it is past its highest, since gale's only rise. */
    private void count(String name, Counting counter) {
        long now = counter.getCount();
        long before = counted.getOrDefault(name, 0L);
        counted.put(name, Math.max(now, before));
        send(Message.COUNT, name, Math.max(now - before, 0));
    }

    private <T extends Counting & Sampling> void sample(String name, T metric) {
        count(name + ".count", metric);
        send(Message.GAUGE, name + ".mean", metric.getSnapshot().getMean());
    }

    private void send(int kind, String name, Object value) {
        if (value instanceof Map) {
            ((Map<?, ?>) value).forEach((key, part) -> send(kind, name + "." + key, part));
        } else if (value instanceof Number) {
            synchronized (link) {
                link.begin(kind).text(name).word(Double.doubleToRawLongBits(((Number) value).doubleValue()));
            }
        }
    }
}
