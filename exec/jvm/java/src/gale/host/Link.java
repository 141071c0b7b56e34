package gale.host;

import java.io.BufferedInputStream;
import java.io.DataInputStream;
import java.io.FileInputStream;
import java.io.FileOutputStream;
import java.io.IOException;
import java.io.OutputStream;
import java.nio.ByteBuffer;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.locks.LockSupport;

/**
 * A pair of named pipes to the worker, which carry frames of messages.
 * Any thread may add a message while it holds the link's lock. What nobody flushes leaves within a millisecond, or ten while the task is busy.
 */
final class Link {
    private static final int HEADER = Integer.BYTES;
    private static final int FRAME_BYTES = 32 << 10;
    private static final long GATHER_NANOS = 1_000_000;
    private static final long BUSY_GATHER_NANOS = 10_000_000;

    /** Set while its task works through many tuples, and will soon flush by itself. */
    volatile boolean busy;

    private final Input buffered;
    private final DataInputStream input;
    private final OutputStream output;
    private final Out frame = new Out();
    private final Thread flusher;
    /** The inputs that the task's thread has acked within execute, and how many of them are in a frame. */
    private final AtomicLong passed = new AtomicLong();
    private long told;
    private volatile boolean waiting;
    private volatile boolean closed;

    Link(String path) throws IOException {
        buffered = new Input(path + ".down");
        input = new DataInputStream(buffered);
        output = new FileOutputStream(path + ".up");
        frame.size = HEADER;
        flusher = Threads.start("gale-flush", this::keepFlushing);
    }

    /** Returns the next frame, or null at the end. Only one thread may call it, and hasInput. */
    In read() {
        try {
            byte[] bytes = new byte[input.readInt()];
            input.readFully(bytes);
            return new In(bytes);
        } catch (IOException ended) {
            return null;
        }
    }

    boolean hasInput() {
        return buffered.hasMore();
    }

    /** Begins a message, which the caller completes before it lets go of the lock. */
    Out begin(int kind) {
        if (frame.size >= FRAME_BYTES) {
            flush();
        }
        alertFlusher();
        tellPassed();
        return frame.put(kind);
    }

    /** Adds one to the next PASS, which precedes any later message. It takes no lock, so only the task's thread may call it. */
    void pass() {
        passed.lazySet(passed.get() + 1);
        alertFlusher();
    }

    private void tellPassed() {
        long all = passed.get();
        if (all != told) {
            frame.put(Message.PASS).number(all - told);
            told = all;
        }
    }

    private void alertFlusher() {
        if (!waiting) {
            waiting = true;
            LockSupport.unpark(flusher);
        }
    }

    synchronized void send(int kind, long number) {
        begin(kind).number(number);
    }

    /** Waits while the worker takes no more. Once that has closed its end, all is dropped. */
    synchronized void flush() {
        tellPassed();
        if (frame.size > HEADER && !closed) {
            ByteBuffer.wrap(frame.bytes).putInt(frame.size - HEADER);
            try {
                output.write(frame.bytes, 0, frame.size);
            } catch (IOException gone) {
                closed = true;
            }
        }
        frame.size = HEADER;
    }

    private void keepFlushing() {
        for (boolean again = false; !closed; ) {
            if (waiting || again) {
                for (long due = System.nanoTime() + (busy ? BUSY_GATHER_NANOS : GATHER_NANOS); System.nanoTime() < due; ) {
                    LockSupport.parkNanos(due - System.nanoTime());
                }
                synchronized (this) {
                    again = waiting && passed.get() > 0; // a pass may have seen waiting just before it was cleared, and not yet be seen here
                    waiting = false;
                    flush();
                }
            } else {
                LockSupport.park();
            }
        }
    }

    synchronized void close() {
        flush();
        closed = true;
        LockSupport.unpark(flusher);
        try {
            output.close();
            input.close();
        } catch (IOException ignored) {
            // a pipe has nothing to lose
        }
    }

    /** Tells what it has buffered, which needs no system call. */
    private static final class Input extends BufferedInputStream {
        Input(String path) throws IOException {
            super(new FileInputStream(path), 2 * FRAME_BYTES);
        }

        boolean hasMore() {
            return pos < count;
        }
    }
}
