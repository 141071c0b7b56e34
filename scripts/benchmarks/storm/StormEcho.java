import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import org.apache.storm.Config;
import org.apache.storm.LocalCluster;
import org.apache.storm.LocalDRPC;
import org.apache.storm.drpc.DRPCSpout;
import org.apache.storm.drpc.ReturnResults;
import org.apache.storm.topology.TopologyBuilder;

/**
 * An echo function on Storm's local DRPC. It writes source.json in its folder, and the driver then ends it.
 * Every system property that starts with "topology." is a whole number for the topology's config.
 */
public final class StormEcho {
    public static void main(String[] args) {
        try {
            measure();
        } catch (Exception e) {
            e.printStackTrace();
            Runtime.getRuntime().halt(1);
        }
    }

    private static void measure() throws Exception {
        LocalDRPC drpc = new LocalDRPC();
        TopologyBuilder builder = new TopologyBuilder();
        builder.setSpout("calls", new DRPCSpout("echo", drpc), 1);
        builder.setBolt("answer", new ReturnResults(), 1).shuffleGrouping("calls");
        Config config = new Config();
        for (String key : System.getProperties().stringPropertyNames()) {
            if (key.startsWith("topology.")) {
                config.put(key, Integer.getInteger(key));
            }
        }
        new LocalCluster.Builder().withSupervisors(1).build().submitTopology("echo", config, builder.createTopology());
        drpc.execute("echo", "ready");
        keepCalling(drpc, Long.getLong("warm"));
        long began = System.nanoTime();
        List<Long> trips = keepCalling(drpc, Long.getLong("measure"));
        long took = System.nanoTime() - began;
        trips.sort(null);
        String json = "{\"measured\":%d,\"took\":%d,\"p50\":%d,\"p99\":%d}".formatted(
                trips.size(), took, trips.get(trips.size() / 2), trips.get((int) (trips.size() * 99L / 100)));
        Files.move(Files.writeString(Path.of("source.part"), json), Path.of("source.json"));
        Thread.sleep(Long.MAX_VALUE);
    }

    /** Has each caller make one call after another, and returns how long each took. */
    private static List<Long> keepCalling(LocalDRPC drpc, long seconds) throws Exception {
        long end = System.nanoTime() + seconds * 1_000_000_000L;
        List<Callable<List<Long>>> callers = new ArrayList<>();
        for (int i = 0; i < Integer.getInteger("callers"); i++) {
            String prefix = i + " ";
            callers.add(() -> {
                List<Long> trips = new ArrayList<>();
                for (long at; (at = System.nanoTime()) < end; ) {
                    String args = prefix + trips.size();
                    if (!args.equals(drpc.execute("echo", args))) {
                        throw new IllegalStateException("a wrong answer to " + args);
                    }
                    trips.add(System.nanoTime() - at);
                }
                return trips;
            });
        }
        List<Long> all = new ArrayList<>();
        for (Future<List<Long>> trips : Executors.newCachedThreadPool().invokeAll(callers)) {
            all.addAll(trips.get());
        }
        return all;
    }
}
