package gale.host;

import java.io.IOException;
import java.util.BitSet;
import java.util.Map;
import java.util.Queue;
import java.util.TreeMap;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.Executors;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.Consumer;
import org.apache.storm.generated.DRPCRequest;

/** The JVM of one gale worker. It starts tasks when told to, and carries their calls of storage and DRPC over its control link. */
public final class Host {
    private static final Map<Long, Task> TASKS = new ConcurrentHashMap<>();
    private static final Map<Long, CompletableFuture<In>> CALLS = new ConcurrentHashMap<>();
    private static final Map<String, Queue<DRPCRequest>> REQUESTS = new ConcurrentHashMap<>();
    private static final AtomicLong LAST_CALL = new AtomicLong();
    private static Link control;
    /** Whether any logger has been given a level. */
    private static boolean levelled;

    private Host() {
    }

    /** Takes the folder of the links. */
    public static void main(String[] args) throws IOException {
        control = new Link(args[0] + "/0");
        In first = control.read();
        Worker worker = new Worker(Json.map(Json.read(first.text())));
        Thread.setDefaultUncaughtExceptionHandler((thread, e) -> {
            Task task = Task.CURRENT.get();
            if (task == null) {
                e.printStackTrace();
                Runtime.getRuntime().halt(1);
            }
            task.crash(0, e);
        });
        Executors.newSingleThreadScheduledExecutor().scheduleWithFixedDelay(worker.references::expire, 1, 1, TimeUnit.MINUTES);
        for (In frame = first; frame != null; frame = control.read()) {
            while (frame.more()) {
                obey(frame, worker, args[0]);
            }
        }
        Runtime.getRuntime().halt(0);
    }

    private static void obey(In in, Worker worker, String folder) throws IOException {
        int kind = in.get();
        switch (kind) {
            case Message.LOCAL:
                BitSet local = new BitSet();
                for (int left = in.count(); left > 0; left--) {
                    local.set(in.count());
                }
                worker.local = local;
                break;
            case Message.START:
                long instance = in.number();
                int id = in.count();
                Threads.start("gale-start", () -> start(worker, instance, id, folder));
                break;
            case Message.ABANDON:
                Task abandoned = TASKS.remove(in.number());
                if (abandoned != null) {
                    abandoned.abandon();
                }
                break;
            case Message.REPLY:
                CALLS.remove(in.number()).complete(new In(in.blob()));
                break;
            case Message.REQUEST:
                requests(in.text()).add(new DRPCRequest(in.text(), in.text()));
                break;
            case Message.LEVELS:
                setLevels(in);
                break;
            case Message.THREADS:
                String stacks = Threads.stacks();
                synchronized (control) {
                    control.begin(Message.THREADS).text(stacks);
                }
                break;
            case Message.STOP:
                Threads.start("gale-stop", () -> stop(worker));
                break;
            default:
                throw new IOException("the worker sent the unknown message " + kind);
        }
    }

    private static void setLevels(In in) {
        Map<String, String> levels = new TreeMap<>();
        for (int left = in.count(); left > 0; left--) {
            levels.put(in.text(), in.text());
        }
        levelled |= !levels.isEmpty();
        try {
            if (levelled) {
                LogLevels.set(levels);
            }
        } catch (LinkageError | ClassCastException e) {
            System.err.println("WARN log levels can be changed only with log4j-core among the jars: " + e);
        }
    }

    private static void start(Worker worker, long instance, int id, String folder) {
        Link link;
        try {
            link = new Link(folder + "/" + instance);
        } catch (IOException closedAlready) {
            return;
        }
        Task task = worker.components.isSpout(worker.componentOf.get(id)) ? new SpoutTask(worker, link, instance, id) : new BoltTask(worker, link, instance, id);
        TASKS.put(instance, task);
        task.start();
    }

    private static void stop(Worker worker) {
        worker.stopHooks();
        System.exit(0);
    }

    /** Makes a call on behalf of a task, and waits for as long as its worker keeps trying. */
    static In call(Task task, int kind, Consumer<Out> arguments) {
        long id = LAST_CALL.incrementAndGet();
        CompletableFuture<In> reply = new CompletableFuture<>();
        CALLS.put(id, reply);
        Out body = new Out();
        arguments.accept(body);
        synchronized (control) {
            control.begin(kind).number(id).number(task.instance).blob(body.copy());
            control.flush();
        }
        try {
            In in = reply.get();
            String failure = in.text();
            if (!failure.isEmpty()) {
                throw new IllegalStateException(failure);
            }
            return in;
        } catch (InterruptedException | ExecutionException e) {
            throw new IllegalStateException("the task stopped during a call of gale's storage", e);
        }
    }

    /** Returns the calls of a function that no spout has taken yet. */
    public static Queue<DRPCRequest> requests(String function) {
        return REQUESTS.computeIfAbsent(function, name -> new ConcurrentLinkedQueue<>());
    }

    /** Ends a call of a function, whichever worker it came to. */
    public static void answer(String request, boolean failed, String text) {
        synchronized (control) {
            control.begin(Message.ANSWER).text(request).put(failed ? 1 : 0).text(text);
            control.flush();
        }
    }
}
