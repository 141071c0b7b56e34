import java.time.Duration;
import org.apache.flink.api.common.functions.OpenContext;
import org.apache.flink.api.common.state.ValueState;
import org.apache.flink.api.common.state.ValueStateDescriptor;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.api.java.tuple.Tuple2;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.datastream.KeyedStream;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.streaming.api.functions.KeyedProcessFunction;
import org.apache.flink.streaming.api.functions.sink.legacy.RichSinkFunction;
import org.apache.flink.streaming.api.functions.source.legacy.SourceFunction;
import org.apache.flink.streaming.api.watermark.Watermark;
import org.apache.flink.streaming.api.windowing.assigners.SlidingEventTimeWindows;
import org.apache.flink.util.Collector;

/**
 * The jobs on Flink, at its fastest, with objects reused. The plain word count has a plain map and no checkpoints.
 * The others keep state on the heap unless a backend is named, and checkpoint it to disk.
 */
public final class FlinkPeer {
    public static void main(String[] args) throws Exception {
        String job = System.getProperty("job");
        Configuration config = new Configuration();
        config.setString("pipeline.object-reuse", "true");
        config.setString("execution.buffer-timeout.interval", "100 ms");
        config.setString("taskmanager.memory.managed.size", System.getProperty("managed", "1m"));
        config.setString("taskmanager.memory.network.min", "8m");
        config.setString("taskmanager.memory.network.max", "8m");
        if (!job.equals("wordcount")) {
            config.setString("execution.checkpointing.interval", System.getProperty("checkpoints", "1s"));
            config.setString("execution.checkpointing.dir", "file://" + System.getProperty("out") + "/checkpoints");
        }
        if (System.getProperty("backend") != null) {
            config.setString("state.backend.type", System.getProperty("backend"));
            config.setString("execution.checkpointing.incremental", "true");
            config.setString("state.backend.rocksdb.use-bloom-filter", "true");
            config.setString("state.backend.rocksdb.compression.per.level", "NO_COMPRESSION");
            config.setString("state.backend.rocksdb.memory.high-prio-pool-ratio", "0.3");
            config.setString("state.backend.rocksdb.memory.partitioned-index-filters", "true");
        }
        StreamExecutionEnvironment env = StreamExecutionEnvironment.createLocalEnvironment(2, config);
        switch (job) {
            case "wordcount" -> words(env).addSink(new Count());
            case "wordcount-exact" -> words(env).process(new ManagedCount(), Types.STRING);
            case "state" -> keys(env, new FlaggedKeys()).keyBy(key -> key < 0 ? ~key : key, Types.LONG).process(new Update(), Types.LONG).addSink(new Total());
            case "state-sum" -> keys(env, new Keys()).map(key -> Tuple2.of(key, 1L), Types.<Tuple2<Long, Long>>TUPLE(Types.LONG, Types.LONG)).setParallelism(1)
                    .keyBy(one -> one.f0, Types.LONG).reduce((a, b) -> Tuple2.of(a.f0, a.f1 + b.f1))
                    .map(total -> total.f1, Types.LONG).addSink(new Total());
            default -> env.addSource(new Events(), Types.<Tuple2<Integer, Long>>TUPLE(Types.INT, Types.LONG)).setParallelism(1)
                    .keyBy(event -> event.f0, Types.INT)
                    .window(SlidingEventTimeWindows.of(Duration.ofSeconds(10), Duration.ofSeconds(1)))
                    .reduce((a, b) -> Tuple2.of(a.f0, a.f1 + b.f1))
                    .addSink(new WindowSum());
        }
        env.execute("bench");
        Round.finish(0, false);
    }

    static KeyedStream<String, String> words(StreamExecutionEnvironment env) {
        return env.addSource(new Lines(), Types.STRING).setParallelism(1)
                .rebalance()
                .flatMap((String line, Collector<String> out) -> Round.split(line, out::collect)).returns(Types.STRING)
                .keyBy(word -> word, Types.STRING);
    }

    static DataStream<Long> keys(StreamExecutionEnvironment env, Source<Long> source) {
        return env.addSource(source, Types.LONG).setParallelism(1);
    }

    /** Takes the checkpoint lock once for many records. */
    abstract static class Source<T> implements SourceFunction<T> {
        abstract void emit(long number, SourceContext<T> out);

        @Override
        public void run(SourceContext<T> out) {
            for (long number = 0; number >= 0; ) {
                synchronized (out.getCheckpointLock()) {
                    for (int i = 0; i < 256 && (number = Round.due()) >= 0; i++) {
                        emit(number, out);
                    }
                }
            }
        }

        @Override
        public void cancel() {}
    }

    static final class Lines extends Source<String> {
        @Override
        void emit(long number, SourceContext<String> out) {
            out.collect(Round.line(number));
        }
    }

    static final class Events extends Source<Tuple2<Integer, Long>> {
        @Override
        void emit(long number, SourceContext<Tuple2<Integer, Long>> out) {
            out.collectWithTimestamp(Tuple2.of((int) (number * 7919 % 10_000), 1L), number / 100);
            if (number % 100_000 == 0) {
                out.emitWatermark(new Watermark(number / 100 - 1));
            }
        }
    }

    static final class Keys extends Source<Long> {
        @Override
        void emit(long number, SourceContext<Long> out) {
            out.collect(Round.stateKey(number));
        }
    }

    /** Complements each key's first update, which then needs no read. That only shortens the wait before the clock starts. */
    static final class FlaggedKeys extends Source<Long> {
        @Override
        void emit(long number, SourceContext<Long> out) {
            out.collect(number < Round.KEYS ? ~number : Round.stateKey(number));
        }
    }

    static final class Update extends KeyedProcessFunction<Long, Long, Long> {
        private transient ValueState<Long> count;

        @Override
        public void open(OpenContext context) {
            count = getRuntimeContext().getState(new ValueStateDescriptor<>("count", Types.LONG));
        }

        @Override
        public void processElement(Long key, Context context, Collector<Long> out) throws Exception {
            Long before = key < 0 ? null : count.value();
            Long after = before == null ? 1 : before + 1;
            count.update(after);
            out.collect(after);
        }
    }

    static final class Total extends RichSinkFunction<Long> {
        private long sum;

        @Override
        public void invoke(Long count, Context context) {
            sum += count;
        }

        @Override
        public void finish() {
            new Round.Tally(1).add("sum", sum);
        }
    }

    static final class ManagedCount extends KeyedProcessFunction<String, String, String> {
        private transient ValueState<long[]> count;
        private transient Round.Tally tally;

        @Override
        public void open(OpenContext context) {
            count = getRuntimeContext().getState(new ValueStateDescriptor<>("count", long[].class));
            tally = new Round.Tally(1);
        }

        @Override
        public void processElement(String word, Context context, Collector<String> out) throws Exception {
            long[] n = count.value();
            if (n == null) {
                count.update(n = new long[1]);
                context.timerService().registerEventTimeTimer(Long.MAX_VALUE);
            }
            n[0]++; // state on the heap is changed in place
        }

        @Override
        public void onTimer(long at, OnTimerContext context, Collector<String> out) throws Exception {
            tally.add(context.getCurrentKey(), count.value()[0]);
        }
    }

    static final class WindowSum extends RichSinkFunction<Tuple2<Integer, Long>> {
        private final long[] sums = new long[10_000];

        @Override
        public void invoke(Tuple2<Integer, Long> window, Context context) {
            sums[window.f0] += window.f1;
        }

        @Override
        public void finish() {
            Round.Tally tally = new Round.Tally(1);
            for (int key = 0; key < sums.length; key++) {
                tally.add(Integer.toString(key), sums[key]);
            }
        }
    }

    static final class Count extends RichSinkFunction<String> {
        private transient Round.Tally tally;

        @Override
        public void open(OpenContext context) {
            tally = new Round.Tally(1);
        }

        @Override
        public void invoke(String word, Context context) {
            tally.add(word, 1);
        }
    }
}
