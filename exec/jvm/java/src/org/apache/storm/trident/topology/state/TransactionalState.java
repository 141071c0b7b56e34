package org.apache.storm.trident.topology.state;

import gale.host.Json;
import gale.host.Storage;
import java.nio.charset.StandardCharsets;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;

/** Stands in for Storm's class of this name, which is Trident's only way to ZooKeeper. It keeps the same tree of JSON in gale's storage. */
public class TransactionalState {
    /** Ends each key, so that a node is not listed with those whose names begin with its own. */
    private static final String END = "/";

    private final Storage storage;

    /** Opens one of a spout's two trees. */
    protected TransactionalState(Map<String, Object> conf, String id, String tree) {
        storage = new Storage("trident/" + id + "/" + tree + "/");
    }

    /** Opens the tree of a spout's own metadata. */
    public static TransactionalState newUserState(Map<String, Object> conf, String id) {
        return new TransactionalState(conf, id, "user");
    }

    /** Opens the tree of its transactions' ids and attempts. */
    public static TransactionalState newCoordinatorState(Map<String, Object> conf, String id) {
        return new TransactionalState(conf, id, "coordinator");
    }

    private static String keyOf(String path) {
        String bare = path.replaceAll("^/+|/+$", "");
        return bare.isEmpty() ? bare : bare + END;
    }

    /** Sets a node. */
    public void setData(String path, Object value) {
        storage.write(Collections.singletonMap(keyOf(path), Json.write(value).getBytes(StandardCharsets.UTF_8)));
    }

    /** Returns a node's value, or null if there is no such node. */
    public Object getData(String path) {
        byte[] bytes = storage.list(keyOf(path)).get("");
        return bytes == null ? null : Json.read(new String(bytes, StandardCharsets.UTF_8));
    }

    /** Removes a node, if it is there. */
    public void delete(String path) {
        storage.write(Collections.singletonMap(keyOf(path), null));
    }

    /** Returns the names of a node's children. */
    public List<String> list(String path) {
        return storage.list(keyOf(path)).keySet().stream().filter(key -> !key.isEmpty())
            .map(key -> key.substring(0, key.indexOf(END))).distinct().collect(Collectors.toList());
    }

    /** Makes a node that is only there for its children. */
    public void mkdir(String path) {
        setData(path, 0);
    }

    /** There is no connection to end. */
    public void close() {
    }
}
