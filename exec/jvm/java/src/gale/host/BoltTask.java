package gale.host;

import java.util.Collection;
import java.util.Collections;
import java.util.List;
import java.util.concurrent.TimeUnit;
import org.apache.storm.Config;
import org.apache.storm.Constants;
import org.apache.storm.generated.GlobalStreamId;
import org.apache.storm.hooks.info.BoltAckInfo;
import org.apache.storm.hooks.info.BoltExecuteInfo;
import org.apache.storm.hooks.info.BoltFailInfo;
import org.apache.storm.task.IBolt;
import org.apache.storm.task.IOutputCollector;
import org.apache.storm.task.OutputCollector;
import org.apache.storm.tuple.MessageId;
import org.apache.storm.tuple.Tuple;
import org.apache.storm.tuple.TupleImpl;
import org.apache.storm.tuple.Values;

/** Gives a bolt its inputs, and is its collector. Any thread may emit and ack. */
final class BoltTask extends Task implements IOutputCollector {
    private IBolt bolt;
    private Decoder decoder;
    private List<GlobalStreamId> inputs;
    /** Inputs are numbered from 1. Current is the one under way, or 0. */
    private long last;
    private long current;
    /** The inputs since the last sync, and the nanoseconds that they have taken. */
    private long paced;
    private long spent;
    private long[] anchors = new long[4];

    BoltTask(Worker worker, Link link, long instance, int id) {
        super(worker, link, instance, id);
    }

    /** Travels with a tuple, also through copies of it. */
    private static final class Input extends MessageId {
        final BoltTask task;
        final long number;
        final long began;
        boolean settled;
        /** Whether the worker has been told that execute is done with it. It belongs to the task's thread. */
        boolean done;

        Input(BoltTask task, long number, long began) {
            super(Collections.emptyMap());
            this.task = task;
            this.number = number;
            this.began = began;
        }
    }

    @Override
    void open(Object object) {
        bolt = (IBolt) object;
        decoder = new Decoder(conf, worker.references);
        inputs = worker.components.inputs(component);
        bolt.prepare(conf, context, new OutputCollector(this));
    }

    @Override
    void work() {
        for (In frame = link.read(); frame != null && !stopping; frame = link.read()) {
            while (frame.more() && !stopping) {
                int kind = frame.get();
                if (kind == Message.TUPLES) {
                    receive(frame);
                } else if (kind == Message.TICK) {
                    Values period = new Values(conf.get(Config.TOPOLOGY_TICK_TUPLE_FREQ_SECS));
                    execute(new TupleImpl(context, period, Constants.SYSTEM_COMPONENT_ID, (int) Constants.SYSTEM_TASK_ID, Constants.SYSTEM_TICK_STREAM_ID));
                } else {
                    metrics.reportIfDue();
                    link.send(Message.SYNC, paced == 0 ? 0 : spent / paced);
                    paced = 0;
                    spent = 0;
                }
            }
            if (!link.hasInput()) {
                link.flush();
            }
        }
    }

    private void receive(In in) {
        int flags = in.get();
        GlobalStreamId source = inputs.get(in.count());
        int from = in.count();
        long began = System.nanoTime();
        int count = in.count();
        link.busy = count >= MANY;
        for (int left = count; left > 0 && !stopping; left--) {
            receive(in, flags, source, from);
            paced++;
        }
        spent += System.nanoTime() - began;
    }

    private void receive(In in, int flags, GlobalStreamId source, int from) {
        current = ++last;
        int end = in.count() + in.at;
        Input input = new Input(this, current, hooked() ? System.nanoTime() : 0);
        try {
            List<Object> values = decoder.decode(in, end);
            if ((flags & Message.MAY_BE_KEPT) != 0) {
                keep(values);
            }
            execute(new TupleImpl(context, values, source.get_componentId(), from, source.get_streamId(), input));
        } catch (Decoder.LostObject e) {
            in.at = end;
            reportError(e);
            settle(e.forGood ? Message.FAIL : Message.LOST, input);
        }
        if ((flags & Message.TRACKED) == 0) { // Storm asks for no ack of a tuple that is in no tree
            settle(Message.ACK, input);
        }
        if (!input.done) {
            input.done = true;
            link.send(Message.DONE, current);
        }
        current = 0;
    }

    /** Gives the worker the input in a form that outlasts this JVM. */
    private void keep(List<Object> values) {
        synchronized (link) {
            Out encoded = encoder.encodeToKeep(values);
            link.begin(Message.KEEP).number(current).number(encoded.size).raw(encoded.bytes, encoded.size);
        }
    }

    private void execute(Tuple tuple) {
        long began = hooked() ? System.nanoTime() : 0;
        bolt.execute(tuple);
        if (hooked()) {
            new BoltExecuteInfo(tuple, id, millisSince(began)).applyOn(context);
        }
    }

    private static Long millisSince(long nanos) {
        return nanos == 0 ? null : TimeUnit.NANOSECONDS.toMillis(System.nanoTime() - nanos);
    }

    @Override
    void close() {
        bolt.cleanup();
    }

    @Override
    long culprit() {
        return current;
    }

    /** Returns null for a tick, and for a tuple of another instance or from a store. */
    private Input inputOf(Tuple tuple) {
        MessageId message = tuple.getMessageId();
        return message instanceof Input && ((Input) message).task == this ? (Input) message : null;
    }

    @Override
    public List<Integer> emit(String stream, Collection<Tuple> parents, List<Object> values) {
        return emit(0, stream, parents, values);
    }

    private List<Integer> emit(int direct, String stream, Collection<Tuple> parents, List<Object> values) {
        synchronized (link) {
            int count = 0;
            if (parents != null) {
                anchors = parents.size() > anchors.length ? new long[parents.size()] : anchors;
                for (Tuple parent : parents) {
                    Input input = parent == null ? null : inputOf(parent);
                    if (input != null && !input.settled) {
                        anchors[count++] = isInExecute(input) ? 0 : input.number;
                    }
                }
            }
            return emit(stream, values, direct, anchors, count);
        }
    }

    @Override
    public void emitDirect(int task, String stream, Collection<Tuple> parents, List<Object> values) {
        emit(task, stream, parents, values);
    }

    private boolean isInExecute(Input input) {
        return Thread.currentThread() == thread && !input.done;
    }

    /** If two threads settle an input at once, the worker heeds the first. */
    private void settle(int kind, Input input) {
        if (input == null || input.settled) {
            return;
        }
        input.settled = true;
        if (kind == Message.ACK && isInExecute(input)) {
            input.done = true;
            link.pass();
        } else {
            link.send(kind, input.number);
        }
    }

    @Override
    public void ack(Tuple tuple) {
        Input input = inputOf(tuple);
        settle(Message.ACK, input);
        if (hooked()) {
            new BoltAckInfo(tuple, id, input == null ? null : millisSince(input.began)).applyOn(context);
        }
    }

    @Override
    public void fail(Tuple tuple) {
        Input input = inputOf(tuple);
        settle(Message.FAIL, input);
        if (hooked()) {
            new BoltFailInfo(tuple, id, input == null ? null : millisSince(input.began)).applyOn(context);
        }
    }

    @Override
    public void resetTimeout(Tuple tuple) {
        Input input = inputOf(tuple);
        if (input != null) {
            link.send(Message.RENEW, input.number);
        }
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
