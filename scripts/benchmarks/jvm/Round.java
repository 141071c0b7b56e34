import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Instant;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.Consumer;
import java.util.stream.Collectors;

/** One round of a peer in one JVM: its clock, its counts, and the files that the driver reads. */
final class Round {
    static final String[] LINES = read(System.getProperty("corpus"));
    static final List<Tally> TALLIES = new CopyOnWriteArrayList<>();
    private static final long WARM = Long.getLong("warm") * 1_000_000_000L;
    private static final long MEASURE = Long.getLong("measure") * 1_000_000_000L;
    /** Lines a second, or 0 for as many as the topology takes. */
    private static final long RATE = Long.getLong("rate", 0);

    /** The clock starts once each of that many keys has been written. */
    static final long KEYS = Long.getLong("keys", 0);

    private static long began, origin, warmAt, warmLines, next;
    private static final long[] LATENCIES = new long[(int) (RATE * Long.getLong("measure"))];
    private static int sampled;
    private static volatile long total = -1, measuredLines, measuredNanos;
    static final AtomicLong ACKED = new AtomicLong(), FAILED = new AtomicLong();

    /** One counting task's result. */
    static final class Tally {
        final Map<String, long[]> counts = new HashMap<>();
        final AtomicLong inputs = new AtomicLong();
        final int worker;
        private long first;

        Tally(int worker) {
            this.worker = worker;
            TALLIES.add(this);
        }

        void add(String word, long amount) {
            long[] count = counts.get(word);
            if (count == null) {
                if (counts.isEmpty()) {
                    Instant now = Instant.now();
                    first = now.getEpochSecond() * 1_000_000_000L + now.getNano();
                }
                counts.put(word, count = new long[1]);
            }
            count[0] += amount;
            inputs.setRelease(inputs.getPlain() + 1);
        }
    }

    static void split(String line, Consumer<String> emit) {
        int start = 0;
        for (int end; (end = line.indexOf(' ', start)) >= 0; start = end + 1) {
            emit.accept(line.substring(start, end));
        }
        emit.accept(line.substring(start));
    }

    static boolean ended() {
        return total >= 0;
    }

    /** Returns the number of the next line to emit, or -1 if none is due. Only the source's thread calls it. */
    static long due() {
        if (ended()) {
            return -1;
        }
        if (next < KEYS || RATE == 0 && next % 256 != 0) {
            return next++;
        }
        long now = System.nanoTime();
        if (began == 0) {
            began = origin = now;
        }
        // A backlog from before the compiler had settled is forgiven.
        if (RATE > 0 && warmAt == 0 && now - dueAt(next) > 10_000_000) {
            origin += now - dueAt(next);
        }
        if (warmAt == 0 && now - began >= WARM) {
            warmAt = now;
            warmLines = next;
        }
        if (warmAt != 0 && now - warmAt >= MEASURE) {
            measuredLines = next - warmLines;
            measuredNanos = now - warmAt;
            total = next;
            return -1;
        }
        return RATE > 0 && now < dueAt(next) ? -1 : next++;
    }

    private static long dueAt(long line) {
        return origin + line * 1_000_000_000L / RATE;
    }

    /** Returns the key of an update, as StateKey does in Go. */
    static long stateKey(long number) {
        if (number < KEYS) {
            return number;
        }
        long mixed = number * 0x9E3779B97F4A7C15L;
        mixed = (mixed ^ mixed >>> 32) * 0xD6E8FEB86659FD93L;
        return Long.remainderUnsigned(mixed ^ mixed >>> 32, KEYS);
    }

    static String line(long number) {
        return LINES[(int) (number % LINES.length)];
    }

    static void acked(long line) {
        if (RATE > 0 && warmAt != 0 && line >= warmLines && sampled < LATENCIES.length) {
            LATENCIES[sampled++] = System.nanoTime() - dueAt(line);
        }
        ACKED.setRelease(ACKED.getPlain() + 1);
    }

    /** Waits until all is counted and acked, and writes the results. The driver then ends the process. */
    static void finish(int inputsPerLine, boolean acking) throws Exception {
        while (!ended() || TALLIES.stream().mapToLong(t -> t.inputs.get()).sum() < total * inputsPerLine
                || acking && ACKED.get() + FAILED.get() < total) {
            Thread.sleep(100);
        }
        writeTallies();
        writeSource();
        Thread.sleep(Long.MAX_VALUE);
    }

    /** Does the same in each of several JVMs. What has been acked has been counted. */
    static void finishApart() {
        try {
            while (!Files.exists(Path.of(System.getProperty("out"), "source.json"))) {
                Thread.sleep(100);
                if (ended() && ACKED.get() + FAILED.get() >= total) {
                    writeSource();
                }
            }
            writeTallies();
        } catch (IOException | InterruptedException e) {
            throw new IllegalStateException(e);
        }
    }

    private static void writeTallies() throws IOException {
        for (int i = 0; i < TALLIES.size(); i++) {
            Tally tally = TALLIES.get(i);
            String counts = tally.counts.entrySet().stream()
                    .map(e -> "\"" + e.getKey() + "\":" + e.getValue()[0]).collect(Collectors.joining(","));
            write("tally-" + tally.worker + "-" + i, "{\"worker\":%d,\"first\":%d,\"counts\":{%s}}".formatted(tally.worker, tally.first, counts));
        }
    }

    private static void writeSource() throws IOException {
        Arrays.sort(LATENCIES, 0, sampled);
        write("source", "{\"total\":%d,\"failed\":%d,\"measured\":%d,\"took\":%d,\"p50\":%d,\"p99\":%d}".formatted(
                total, FAILED.get(), measuredLines, measuredNanos, percentile(50), percentile(99)));
    }

    private static long percentile(int p) {
        return sampled == 0 ? 0 : LATENCIES[(int) ((long) sampled * p / 100)];
    }

    private static void write(String name, String json) throws IOException {
        Path folder = Path.of(System.getProperty("out"));
        Files.move(Files.writeString(folder.resolve(name + ".part"), json), folder.resolve(name + ".json"));
    }

    private static String[] read(String path) {
        try {
            return Files.readAllLines(Path.of(path)).toArray(String[]::new);
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }
}
