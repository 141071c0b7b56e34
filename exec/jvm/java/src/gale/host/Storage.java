package gale.host;

import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;

/** The keys under one prefix of the topology's replicated storage. A write has returned only once it is on the disks of its copies. */
public final class Storage {
    /** Gale takes 16 MiB in one write. */
    private static final int WRITE_BYTES = 4 << 20;

    private final Task task = Task.CURRENT.get();
    private final String prefix;

    /** It belongs to the task of the calling thread. */
    public Storage(String prefix) {
        if (task == null) {
            throw new IllegalStateException("only a spout or a bolt, or a thread that one has started, can use gale's storage");
        }
        this.prefix = prefix;
    }

    /** Returns the keys that begin with some text, without that text. */
    public Map<String, byte[]> list(String start) {
        In in = Host.call(task, Message.LIST, out -> out.text(prefix + start));
        Map<String, byte[]> entries = new TreeMap<>();
        while (in.more()) {
            entries.put(in.text().substring(prefix.length() + start.length()), in.blob());
        }
        return entries;
    }

    /** Sets some keys in order, and deletes those whose value is null. Up to 4 MiB take effect together. */
    public void write(Map<String, byte[]> changes) {
        List<Map.Entry<String, byte[]>> part = new ArrayList<>();
        int size = 0;
        for (Map.Entry<String, byte[]> change : changes.entrySet()) {
            int more = prefix.length() + change.getKey().length() + (change.getValue() == null ? 0 : change.getValue().length);
            if (size + more > WRITE_BYTES) {
                writeAtOnce(part);
                size = 0;
            }
            part.add(change);
            size += more;
        }
        writeAtOnce(part);
    }

    private void writeAtOnce(List<Map.Entry<String, byte[]>> changes) {
        if (!changes.isEmpty()) {
            Host.call(task, Message.WRITE, out -> changes.forEach(change -> {
                out.text(prefix + change.getKey()).put(change.getValue() == null ? 0 : 1);
                out.blob(change.getValue() == null ? new byte[0] : change.getValue());
            }));
        }
        changes.clear();
    }
}
