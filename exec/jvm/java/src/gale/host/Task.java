package gale.host;

import java.io.PrintWriter;
import java.io.StringWriter;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.atomic.AtomicBoolean;
import org.apache.storm.Config;
import org.apache.storm.hooks.ITaskHook;
import org.apache.storm.hooks.info.EmitInfo;
import org.apache.storm.task.TopologyContext;
import org.slf4j.LoggerFactory;

/** One instance of a spout or bolt, with a thread and a link of its own. An exception ends only this instance. */
abstract class Task {
    /** Threads that a component starts inherit its task. */
    static final InheritableThreadLocal<Task> CURRENT = new InheritableThreadLocal<>();
    /** That many tuples in a row make a task busy. */
    static final int MANY = 64;

    final Worker worker;
    final Link link;
    final long instance;
    final int id;
    final String component;
    final Map<String, Object> conf;
    final Metrics metrics;
    final TopologyContext context;
    final Thread thread;
    /** It needs the link's lock. */
    final Encoder encoder;
    /** Set once it is to stop, after which exceptions are only the result of being interrupted. */
    volatile boolean stopping;

    private final AtomicBoolean opened = new AtomicBoolean();
    private final Map<String, Stream> streams = new HashMap<>();
    private Stream latest;

    Task(Worker worker, Link link, long instance, int id) {
        this.worker = worker;
        this.link = link;
        this.instance = instance;
        this.id = id;
        component = worker.componentOf.get(id);
        conf = worker.confOf(component);
        metrics = new Metrics(this);
        context = worker.contextOf(id, metrics.registered, opened, metrics.registry);
        encoder = new Encoder(conf, worker.references);
        thread = new Thread(this::live, component + "-" + id);
    }

    abstract void open(Object object);

    /** Returns when the worker has said to stop, or has gone. */
    abstract void work();

    abstract void close();

    /** Returns the input that an exception is to be blamed on, or 0. */
    abstract long culprit();

    void start() {
        thread.start();
    }

    private void live() {
        CURRENT.set(this);
        try {
            prepare();
            work();
        } catch (Throwable e) {
            crash(culprit(), e);
        }
        stopping = true;
        Thread.interrupted();
        try {
            if (opened.get()) {
                context.getHooks().forEach(ITaskHook::cleanup);
                close();
                metrics.report();
            }
        } catch (Throwable e) {
            LoggerFactory.getLogger(Task.class).error("{} did not close cleanly", component, e);
        }
        link.send(Message.STOP, 0);
        link.close();
    }

    private void prepare() throws Exception {
        worker.startHooks(id);
        List<String> names = worker.components.streams(component);
        for (String name : names) {
            streams.put(name, new Stream(this, name, streams.size()));
        }
        for (Object hook : Json.list(conf.get(Config.TOPOLOGY_AUTO_TASK_HOOKS))) {
            context.addTaskHook((ITaskHook) Class.forName((String) hook).getConstructor().newInstance());
        }
        open(worker.components.instantiate(component, null));
        opened.set(true);
        link.send(Message.READY, 0);
        link.flush();
    }

    void abandon() {
        stopping = true;
        thread.interrupt();
    }

    void crash(long input, Throwable e) {
        if (!stopping) {
            tell(Message.CRASH, input, e);
        }
    }

    void tell(int kind, long input, Throwable e) {
        StringWriter stack = new StringWriter();
        e.printStackTrace(new PrintWriter(stack));
        synchronized (link) {
            link.begin(kind).number(input).text(e.toString()).text(stack.toString());
            link.flush();
        }
    }

    /**
     * Sends a tuple, and returns the tasks that it goes to. Direct is the one that the emit names, or 0.
     * Ids are those of a bolt's anchors, or that of a spout's tuple. The caller holds the link's lock.
     */
    List<Integer> emit(String name, List<Object> values, int direct, long[] ids, int count) {
        Stream stream = latest != null && latest.name.equals(name) ? latest : streams.get(name);
        if (stream == null) {
            throw new IllegalArgumentException("Unknown stream ID: " + name);
        } else if (stream != latest) {
            latest = stream;
        }
        List<Integer> targets = stream.choose(values, direct);
        boolean leaves = stream.unrouted > 0;
        for (int i = 0; i < stream.count; i++) {
            leaves |= !worker.local.get(stream.chosen[i]);
        }
        Out encoded = encoder.encode(stream.fit(values), stream.count + stream.unrouted, leaves, stream.shown);
        Out out = link.begin(Message.EMIT).number(stream.index).number(stream.count);
        for (int i = 0; i < stream.count; i++) {
            out.number(stream.chosen[i]);
        }
        out.number(count);
        for (int i = 0; i < count; i++) {
            out.number(ids[i]);
        }
        out.number(encoded.size).raw(encoded.bytes, encoded.size);
        if (hooked()) {
            new EmitInfo(values, name, id, targets).applyOn(context);
        }
        return targets;
    }

    boolean hooked() {
        return !context.getHooks().isEmpty();
    }
}
