package gale.host;

import java.util.ArrayList;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Queue;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.LockSupport;
import org.apache.storm.Config;
import org.apache.storm.hooks.info.SpoutAckInfo;
import org.apache.storm.hooks.info.SpoutFailInfo;
import org.apache.storm.spout.ISpout;
import org.apache.storm.spout.ISpoutOutputCollector;
import org.apache.storm.spout.SpoutOutputCollector;
import org.apache.storm.trident.topology.MasterBatchCoordinator;
import org.apache.storm.utils.ObjectReader;

/** Asks a spout for tuples while the worker has room for them, and is its collector. Any thread may emit. */
final class SpoutTask extends Task implements ISpoutOutputCollector {
    private static final long IDLE_NANOS = TimeUnit.MILLISECONDS.toNanos(1);
    private static final long SWEEP_NANOS = TimeUnit.MILLISECONDS.toNanos(500);
    /** How long a spout that blocks in nextTuple is given to return, once it is to stop. */
    private static final long STOP_MILLIS = 500;
    private static final int MOST_FAILED = 1 << 18;

    private final Queue<In> orders = new ConcurrentLinkedQueue<>();
    private final long[] tree = new long[1];
    /** These need the link's lock. A replay gets the number that its id had when it failed, which is how gale counts its attempts. */
    private final Map<Long, Pending> pending = new HashMap<>();
    private final Map<Object, Long> failed = new Latest();
    private long last;
    private volatile long emitted;
    private volatile int open;
    private volatile boolean closing;

    private ISpout spout;
    private long granted;
    private boolean active;
    /** A coordinator's trees time out from their emit, as in Storm, since its bolts forget a batch that takes longer. */
    private boolean timed;

    SpoutTask(Worker worker, Link link, long instance, int id) {
        super(worker, link, instance, id);
    }

    private static final class Pending {
        final Object message;
        final long began;

        Pending(Object message, long began) {
            this.message = message;
            this.began = began;
        }
    }

    private static final class Latest extends LinkedHashMap<Object, Long> {
        private static final long serialVersionUID = 1;

        @Override
        protected boolean removeEldestEntry(Map.Entry<Object, Long> eldest) {
            return size() > MOST_FAILED;
        }
    }

    @Override
    void open(Object object) {
        spout = (ISpout) object;
        timed = Describe.coordinates(spout) && ObjectReader.getBoolean(conf.get(Config.TOPOLOGY_ENABLE_MESSAGE_TIMEOUTS), true);
        spout.open(conf, context, new SpoutOutputCollector(this));
        if (spout instanceof MasterBatchCoordinator) {
            Attempts.restore((MasterBatchCoordinator) spout);
        }
        Threads.start(thread.getName() + "-orders", this::keepReading);
    }

    private void keepReading() {
        for (In frame = link.read(); frame != null; frame = link.read()) {
            orders.add(frame);
            LockSupport.unpark(thread);
        }
        stopping = true;
        try {
            LockSupport.unpark(thread);
            thread.join(STOP_MILLIS);
        } catch (InterruptedException ignored) {
            // it is about to end anyway
        }
        if (!closing) {
            thread.interrupt();
        }
    }

    @Override
    void work() {
        int most = ObjectReader.getInt(conf.get(Config.TOPOLOGY_MAX_SPOUT_PENDING), 0);
        long swept = System.nanoTime();
        long looked = swept;
        long lookedAfter = 0;
        for (long turn = 0; !stopping || !orders.isEmpty(); turn++) {
            for (In frame = orders.poll(); frame != null; frame = orders.poll()) {
                obey(frame);
            }
            long before = emitted;
            boolean asked = active && !stopping && before < granted && (most <= 0 || open < most);
            if (asked) {
                spout.nextTuple();
            }
            if (emitted == before) {
                link.flush();
                LockSupport.parkNanos(asked ? IDLE_NANOS : SWEEP_NANOS);
            }
            if (emitted != before && turn % MANY != 0) {
                continue;
            }
            long now = System.nanoTime();
            link.busy = emitted - lookedAfter >= MANY && now - looked < IDLE_NANOS / 8;
            looked = now;
            lookedAfter = emitted;
            if (now - swept > SWEEP_NANOS) {
                swept = now;
                metrics.reportIfDue();
                expire(now);
            }
        }
    }

    private void obey(In in) {
        while (in.more()) {
            int kind = in.get();
            long number = in.number();
            if (kind == Message.GRANT) {
                granted = number;
            } else if (kind == Message.ACTIVATE) {
                active = true;
                spout.activate();
            } else if (kind == Message.DEACTIVATE) {
                active = false;
                spout.deactivate();
                link.send(Message.SYNC, 0);
            } else {
                settle(number, kind == Message.ACK);
            }
        }
    }

    private void settle(long number, boolean acked) {
        Pending tuple;
        synchronized (link) {
            tuple = pending.remove(number);
            open = pending.size();
            if (tuple != null && !acked && !timed) {
                failed.put(tuple.message, number);
            }
        }
        if (tuple == null) {
            return;
        }
        Long latency = hooked() && tuple.began != 0 ? TimeUnit.NANOSECONDS.toMillis(System.nanoTime() - tuple.began) : null;
        if (acked) {
            spout.ack(tuple.message);
        } else {
            spout.fail(tuple.message);
        }
        if (hooked() && acked) {
            new SpoutAckInfo(tuple.message, id, latency).applyOn(context);
        } else if (hooked()) {
            new SpoutFailInfo(tuple.message, id, latency).applyOn(context);
        }
    }

    private void expire(long now) {
        if (!timed) {
            return;
        }
        long limit = TimeUnit.SECONDS.toNanos(ObjectReader.getInt(conf.get(Config.TOPOLOGY_MESSAGE_TIMEOUT_SECS)));
        List<Long> late = new ArrayList<>();
        synchronized (link) {
            pending.forEach((number, tuple) -> {
                if (now - tuple.began > limit) {
                    late.add(number);
                }
            });
        }
        late.forEach(number -> settle(number, false));
    }

    @Override
    void close() {
        closing = true;
        spout.close();
    }

    @Override
    long culprit() {
        return 0;
    }

    @Override
    public List<Integer> emit(String stream, List<Object> values, Object message) {
        return emit(0, stream, values, message);
    }

    private List<Integer> emit(int direct, String stream, List<Object> values, Object message) {
        synchronized (link) {
            if (message != null) {
                Long earlier = failed.isEmpty() ? null : failed.remove(message);
                tree[0] = earlier == null ? ++last : earlier;
            }
            List<Integer> targets = emit(stream, values, direct, tree, message == null ? 0 : 1);
            if (message != null) {
                pending.put(tree[0], new Pending(message, timed || hooked() ? System.nanoTime() : 0));
                open = pending.size();
            }
            emitted++;
            return targets;
        }
    }

    @Override
    public void emitDirect(int task, String stream, List<Object> values, Object message) {
        emit(task, stream, values, message);
    }

    @Override
    public long getPendingCount() {
        return open;
    }

    @Override
    public void flush() {
        link.flush();
    }

    @Override
    public void reportError(Throwable e) {
        tell(Message.ERROR, 0, e);
    }
}
