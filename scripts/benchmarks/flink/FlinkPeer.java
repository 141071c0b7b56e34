import org.apache.flink.api.common.functions.OpenContext;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.streaming.api.functions.sink.legacy.RichSinkFunction;
import org.apache.flink.streaming.api.functions.source.legacy.SourceFunction;
import org.apache.flink.util.Collector;

/** The word count on Flink, at its fastest: counts in a plain map, objects reused, and no checkpoints. */
public final class FlinkPeer {
    public static void main(String[] args) throws Exception {
        Configuration config = new Configuration();
        config.setString("pipeline.object-reuse", "true");
        config.setString("execution.buffer-timeout.interval", "100 ms");
        config.setString("taskmanager.memory.managed.size", "1m");
        config.setString("taskmanager.memory.network.min", "8m");
        config.setString("taskmanager.memory.network.max", "8m");
        StreamExecutionEnvironment env = StreamExecutionEnvironment.createLocalEnvironment(2, config);
        env.addSource(new Source(), Types.STRING).setParallelism(1)
                .rebalance()
                .flatMap((String line, Collector<String> out) -> Round.split(line, out::collect)).returns(Types.STRING)
                .keyBy(word -> word, Types.STRING)
                .addSink(new Count());
        env.execute("bench");
        Round.finish(10, false);
    }

    static final class Source implements SourceFunction<String> {
        @Override
        public void run(SourceContext<String> out) {
            for (long number; (number = Round.due()) >= 0; ) {
                out.collect(Round.line(number));
            }
        }

        @Override
        public void cancel() {}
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
