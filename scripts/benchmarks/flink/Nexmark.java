import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Collection;
import java.util.List;
import java.util.Set;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.LongFunction;
import java.util.stream.LongStream;
import org.apache.flink.configuration.ConfigOption;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.streaming.api.functions.sink.legacy.RichSinkFunction;
import org.apache.flink.streaming.api.functions.source.legacy.RichParallelSourceFunction;
import org.apache.flink.table.api.Schema;
import org.apache.flink.table.api.TableDescriptor;
import org.apache.flink.table.api.bridge.java.StreamTableEnvironment;
import org.apache.flink.table.connector.ChangelogMode;
import org.apache.flink.table.connector.sink.DataStreamSinkProvider;
import org.apache.flink.table.connector.sink.DynamicTableSink;
import org.apache.flink.table.connector.source.DynamicTableSource;
import org.apache.flink.table.connector.source.LookupTableSource;
import org.apache.flink.table.connector.source.lookup.LookupFunctionProvider;
import org.apache.flink.table.data.GenericRowData;
import org.apache.flink.table.data.RowData;
import org.apache.flink.table.data.StringData;
import org.apache.flink.table.data.TimestampData;
import org.apache.flink.table.data.binary.BinaryStringData;
import org.apache.flink.table.factories.DynamicTableSinkFactory;
import org.apache.flink.table.factories.DynamicTableSourceFactory;
import org.apache.flink.table.functions.LookupFunction;
import org.apache.flink.table.runtime.typeutils.InternalTypeInfo;
import org.apache.flink.table.types.logical.DecimalType;
import org.apache.flink.table.types.logical.LogicalType;
import org.apache.flink.table.types.logical.RowType;
import org.apache.flink.table.types.logical.utils.LogicalTypeParser;
import org.apache.flink.types.RowKind;

/** One of Nexmark's queries on Flink SQL, with the events and the sums of jobs/nexmark.go. Rows stay in Flink's own form from the source to the sink. */
public final class Nexmark {
    private static final long FIRST_TIME = 1_777_672_800_000L;
    private static final int TEXTS = 10_000;
    private static final long[] MAGNITUDES = {1, 10, 100, 1000, 10_000, 100_000};
    private static final StringData[] STATES = texts(i -> List.of("AZ", "CA", "ID", "OR", "WA", "WY").get((int) i % 6));
    private static final StringData[] HOT_CHANNELS = texts(i -> List.of("Google", "Facebook", "Baidu", "Apple").get((int) i % 4));
    private static final StringData[] NAMES = texts(i -> letters(i, 8 + i % 9));
    private static final StringData[] EXTRAS = texts(i -> letters(i, 50 + i % 21));
    private static final StringData[] CHANNELS = texts(i -> "channel-" + i);
    private static final StringData[] VALUES = texts(i -> "value " + i);
    private static final StringData[] URLS = texts(i -> "https://shop.test/" + letters(i, 3 + i % 3) + "/" + letters(i + 1, 3 + i % 2) + "/" + letters(i + 2, 4)
            + "/item.htm?query=1" + (i % 10 > 0 ? "&channel_id=" + i : ""));
    private static final AtomicLong BEGAN = new AtomicLong(), ENDED = new AtomicLong(), ROWS = new AtomicLong(), DIGEST = new AtomicLong();

    /** Runs the query over half as many events first, to warm up. */
    public static void main(String[] args) throws Exception {
        String sql = Files.readString(Path.of(System.getProperty("query")));
        run(sql, Long.getLong("keys") / 2);
        run(sql, Long.getLong("keys"));
        Files.writeString(Path.of(System.getProperty("out"), "tally-1.json"),
                String.format("{\"counts\": {\"rows\": %d, \"digest\": %d, \"took\": %d}}", ROWS.get(), DIGEST.get(), ENDED.get() - BEGAN.get()));
        System.exit(0);
    }

    private static void run(String sql, long count) throws Exception {
        List.of(BEGAN, ENDED, ROWS, DIGEST).forEach(figure -> figure.set(0));
        Configuration config = new Configuration();
        for (String setting : List.of("pipeline.object-reuse=true", "execution.checkpointing.interval=10s",
                "execution.checkpointing.dir=file://" + System.getProperty("out") + "/checkpoints", "restart-strategy.type=none",
                "table.exec.mini-batch.enabled=true", "table.exec.mini-batch.allow-latency=1s", "table.exec.mini-batch.size=50000",
                "table.optimizer.agg-phase-strategy=AUTO", "table.local-time-zone=UTC", "taskmanager.memory.managed.size=512m")) {
            config.setString(setting.substring(0, setting.indexOf('=')), setting.substring(setting.indexOf('=') + 1));
        }
        StreamExecutionEnvironment env = StreamExecutionEnvironment.createLocalEnvironment(2, config);
        StreamTableEnvironment tables = StreamTableEnvironment.create(env);
        for (Events events : List.of(
                new Events("person", "id BIGINT, name STRING, city STRING, `state` STRING", 0, 1, count),
                new Events("auction", "id BIGINT, item STRING, reserve BIGINT, expires TIMESTAMP(3), seller BIGINT, category BIGINT", 1, 4, count),
                new Events("bid", "auction BIGINT, bidder BIGINT, price BIGINT, channel STRING, url STRING, extra STRING", 4, 50, count))) {
            Schema.Builder schema = Schema.newBuilder().watermark("t", "t - INTERVAL '4' SECOND");
            if (sql.contains("SYSTEM_TIME")) {
                schema.columnByExpression("arrived", "PROCTIME()");
            }
            if (sql.matches("(?s).*(FROM|JOIN|TABLE|,) " + events.table + "( .*|, DESC.*|\\s*)")) {
                tables.createTemporaryView(events.table, env.addSource(events, InternalTypeInfo.of(events.type)), schema.build());
            }
        }
        tables.executeSql("CREATE TABLE side (id BIGINT, label STRING) WITH ('connector' = 'nexmark')");
        tables.sqlQuery(sql).executeInsert(TableDescriptor.forConnector("nexmark").build()).await();
    }

    static long random(long n, long salt) {
        long mixed = (n * 16 + salt) * 0x9E3779B97F4A7C15L;
        mixed = (mixed ^ mixed >>> 32) * 0xD6E8FEB86659FD93L;
        return (mixed ^ mixed >>> 32) >>> 1;
    }

    static String letters(long seed, long length) {
        StringBuilder text = new StringBuilder();
        for (long i = 0; i < length; i++) {
            text.append((char) ('a' + random(100 * seed + i, 0) % 26));
        }
        return text.toString();
    }

    static StringData[] texts(LongFunction<String> of) {
        return LongStream.range(0, TEXTS).mapToObj(i -> StringData.fromBytes(of.apply(i).getBytes())).toArray(StringData[]::new);
    }

    static long recent(long last, long hotOneIn, long latest, long r) {
        return r % hotOneIn > 0 ? last / 100 * 100 : last - r / hotOneIn % Math.min(latest, last + 1);
    }

    static long price(long r) {
        return (100 + r % 900) * MAGNITUDES[(int) (r / 900 % 6)];
    }

    static TimestampData timeOf(long n) {
        return TimestampData.fromEpochMillis(FIRST_TIME + n);
    }

    static RowData eventAt(long n) {
        if (n % 50 == 0) {
            return GenericRowData.of(n / 50, NAMES[(int) (random(n, 1) % TEXTS)], NAMES[(int) (random(n, 2) % 10)], STATES[(int) (random(n, 3) % 6)], timeOf(n));
        } else if (n % 50 < 4) {
            return GenericRowData.of(n / 50 * 3 + n % 50 - 1, NAMES[(int) (random(n, 1) % TEXTS)], price(random(n, 2)), timeOf(n + 1 + random(n, 3) % 3334),
                    recent(n / 50, 4, 1000, random(n, 4)), 10 + random(n, 5) % 5, timeOf(n));
        }
        long r = random(n, 4);
        return GenericRowData.of(recent(n / 50 * 3 + 2, 2, 100, random(n, 1)), recent(n / 50, 4, 1000, random(n, 2)), price(random(n, 3)),
                r % 2 == 0 ? HOT_CHANNELS[(int) (r / 2 % 4)] : CHANNELS[(int) (r / 8 % TEXTS)], URLS[(int) (r / 8 % TEXTS)],
                EXTRAS[(int) (random(n, 5) % TEXTS)], timeOf(n));
    }

    static final class Events extends RichParallelSourceFunction<RowData> {
        final String table;
        final RowType type;
        private final long from, to, count;

        Events(String table, String columns, long from, long to, long count) {
            this.table = table;
            this.type = (RowType) LogicalTypeParser.parse("ROW<" + columns + ", t TIMESTAMP(3)>", Nexmark.class.getClassLoader());
            this.from = from;
            this.to = to;
            this.count = count;
        }

        @Override
        public void run(SourceContext<RowData> out) {
            BEGAN.compareAndSet(0, System.nanoTime());
            for (long turn = 1000L * getRuntimeContext().getTaskInfo().getIndexOfThisSubtask(); turn < count; turn += 2000) {
                synchronized (out.getCheckpointLock()) {
                    for (long fifty = turn; fifty < turn + 1000; fifty += 50) {
                        for (long n = fifty + from; n < fifty + to; n++) {
                            out.collect(eventAt(n));
                        }
                    }
                }
            }
        }

        @Override
        public void cancel() {}
    }

    static final class Sum extends RichSinkFunction<RowData> {
        private final LogicalType[] types;
        private long rows, digest;

        Sum(List<LogicalType> types) {
            this.types = types.toArray(LogicalType[]::new);
        }

        @Override
        public void invoke(RowData row, Context context) {
            long hash = 0;
            for (int i = 0; i < types.length; i++) {
                hash = 31 * hash + (row.isNullAt(i) ? 0 : switch (types[i].getTypeRoot()) {
                    case BIGINT -> row.getLong(i);
                    case INTEGER -> row.getInt(i);
                    case DECIMAL -> row.getDecimal(i, ((DecimalType) types[i]).getPrecision(), ((DecimalType) types[i]).getScale()).toBigDecimal().longValue();
                    case CHAR, VARCHAR -> ((BinaryStringData) row.getString(i)).getSizeInBytes();
                    default -> row.getTimestamp(i, 3).getMillisecond();
                });
            }
            long sign = row.getRowKind() == RowKind.INSERT || row.getRowKind() == RowKind.UPDATE_AFTER ? 1 : -1;
            rows += sign;
            digest += sign * random(hash, 0);
        }

        @Override
        public void finish() {
            ROWS.addAndGet(rows);
            DIGEST.addAndGet(digest);
            ENDED.set(System.nanoTime());
        }
    }

    /** The side table and the sink. */
    public static final class Connector implements DynamicTableSourceFactory, DynamicTableSinkFactory {
        @Override
        public String factoryIdentifier() {
            return "nexmark";
        }

        @Override
        public Set<ConfigOption<?>> requiredOptions() {
            return Set.of();
        }

        @Override
        public Set<ConfigOption<?>> optionalOptions() {
            return Set.of();
        }

        @Override
        public DynamicTableSource createDynamicTableSource(Context context) {
            return new Side();
        }

        @Override
        public DynamicTableSink createDynamicTableSink(Context context) {
            return new Sink(context.getPhysicalRowDataType().getLogicalType().getChildren());
        }
    }

    record Sink(List<LogicalType> types) implements DynamicTableSink {
        @Override
        public ChangelogMode getChangelogMode(ChangelogMode requested) {
            return ChangelogMode.all();
        }

        @Override
        public SinkRuntimeProvider getSinkRuntimeProvider(Context context) {
            return (DataStreamSinkProvider) (provided, rows) -> rows.addSink(new Sum(types));
        }

        @Override
        public DynamicTableSink copy() {
            return this;
        }

        @Override
        public String asSummaryString() {
            return "sums";
        }
    }

    public static final class Side extends LookupFunction implements LookupTableSource {
        @Override
        public Collection<RowData> lookup(RowData key) throws IOException {
            return List.of(GenericRowData.of(key.getLong(0), VALUES[(int) key.getLong(0)]));
        }

        @Override
        public LookupRuntimeProvider getLookupRuntimeProvider(LookupContext context) {
            return LookupFunctionProvider.of(this);
        }

        @Override
        public DynamicTableSource copy() {
            return this;
        }

        @Override
        public String asSummaryString() {
            return "side";
        }
    }
}
