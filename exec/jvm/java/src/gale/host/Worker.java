package gale.host;

import java.io.IOException;
import java.lang.reflect.InvocationTargetException;
import java.util.ArrayList;
import java.util.BitSet;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.Executors;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicReference;
import java.util.stream.Collectors;
import org.apache.storm.Config;
import org.apache.storm.Constants;
import org.apache.storm.hooks.IWorkerHook;
import org.apache.storm.metric.api.IMetric;
import org.apache.storm.metrics2.StormMetricRegistry;
import org.apache.storm.spout.CheckPointState;
import org.apache.storm.task.TopologyContext;
import org.apache.storm.task.WorkerTopologyContext;
import org.apache.storm.tuple.Fields;
import org.apache.storm.utils.ObjectReader;
import org.apache.storm.utils.Utils;

/** What all the tasks of a JVM share: the topology, its config and layout, and the worker hooks. */
final class Worker {
    final Components components;
    final References references = new References();
    final Consumers consumers = new Consumers();
    final Map<Integer, String> componentOf = new HashMap<>();
    /** The tasks that are now placed in this worker. A new set replaces it. */
    volatile BitSet local = new BitSet();

    private final Map<String, Object> launch;
    private final Map<String, Object> conf = Utils.readDefaultConfig();
    private final Map<String, List<Integer>> tasksOf = new HashMap<>();
    private final Map<String, Map<String, Fields>> fields = new HashMap<>();
    private final Map<String, Object> defaultResources = new HashMap<>();
    private final Map<String, Object> userResources = new ConcurrentHashMap<>();
    private final List<IWorkerHook> hooks = new ArrayList<>();

    Worker(Map<String, Object> launch) throws IOException {
        this.launch = launch;
        components = new Components(text("topology"));
        conf.put(Config.TOPOLOGY_STATE_PROVIDER, StoredState.Provider.class.getName());
        conf.put(Config.DRPC_SERVERS, Collections.singletonList("localhost"));
        conf.putAll(Json.map(launch.get("config")));
        gatherFromComponents(Config.TOPOLOGY_KRYO_REGISTER);
        Json.list(conf.get(Config.TOPOLOGY_KRYO_REGISTER)).add(CheckPointState.Action.class.getName()); // Storm sends it, and does not register it
        gatherFromComponents(Config.TOPOLOGY_KRYO_DECORATORS);
        Json.map(launch.get("tasks")).forEach((component, ids) -> {
            tasksOf.put(component, Json.list(ids).stream().map(ObjectReader::getInt).collect(Collectors.toList()));
            tasksOf.get(component).forEach(task -> componentOf.put(task, component));
        });
        components.common.forEach((id, common) -> {
            fields.put(id, new HashMap<>());
            common.get_streams().forEach((name, stream) -> fields.get(id).put(name, new Fields(stream.get_output_fields())));
            for (Object stream : Json.list(Json.map(launch.get("streams")).get(id))) {
                String[] names = Json.list(Json.map(stream).get("fields")).toArray(new String[0]);
                fields.get(id).putIfAbsent((String) Json.map(stream).get("name"), new Fields(names));
            }
        });
        fields.put(Constants.SYSTEM_COMPONENT_ID, Collections.singletonMap(Constants.SYSTEM_TICK_STREAM_ID, new Fields("rate_secs")));
        int threads = ObjectReader.getInt(conf.get(Config.TOPOLOGY_WORKER_SHARED_THREAD_POOL_SIZE));
        defaultResources.put(WorkerTopologyContext.SHARED_EXECUTOR, Executors.newFixedThreadPool(threads));
    }

    /** Every task must number Kryo's classes alike, so what any component registers holds for all. */
    private void gatherFromComponents(String key) {
        List<Object> all = new ArrayList<>();
        components.common.keySet().forEach(id -> addAll(all, components.conf(id).get(key)));
        addAll(all, conf.get(key));
        conf.put(key, all.stream().distinct().collect(Collectors.toList()));
    }

    private static void addAll(List<Object> all, Object listOrMap) {
        if (listOrMap instanceof Map) {
            all.add(listOrMap);
        } else {
            all.addAll(Json.list(listOrMap));
        }
    }

    private String text(String key) {
        return (String) launch.get(key);
    }

    boolean isShown(String component, String stream) {
        return Json.list(Json.map(launch.get("shown")).get(component)).contains(stream);
    }

    Map<String, Object> confOf(String component) {
        Map<String, Object> own = components.conf(component);
        own.remove(Config.TOPOLOGY_KRYO_REGISTER);
        own.remove(Config.TOPOLOGY_KRYO_DECORATORS);
        own.values().removeIf(value -> value == null);
        Map<String, Object> merged = new HashMap<>(conf);
        merged.putAll(own);
        return merged;
    }

    TopologyContext contextOf(int task, Map<Integer, Map<Integer, Map<String, IMetric>>> metrics, AtomicBoolean opened, StormMetricRegistry registry) {
        return new TopologyContext(components.topology, conf, componentOf, tasksOf, fields, new HashMap<>(), (String) conf.get(Config.STORM_ID),
            text("resources"), text("pids"), task, ObjectReader.getInt(launch.get("port")), localTasks(), defaultResources, userResources,
            new HashMap<>(), metrics, opened, registry);
    }

    private List<Integer> localTasks() {
        return local.stream().boxed().collect(Collectors.toList());
    }

    /** Starts the hooks and consumers that have not started. After one has thrown, the next call tries that again. */
    synchronized void startHooks(int task) throws IOException, ReflectiveOperationException {
        while (hooks.size() < components.topology.get_worker_hooks_size()) {
            IWorkerHook hook = components.hook(hooks.size());
            start(hook);
            hooks.add(hook);
        }
        consumers.start(conf, contextOf(task, new HashMap<>(), new AtomicBoolean(), new StormMetricRegistry()));
    }

    /** From Storm 2.5 on, a hook gets a subclass of the context, in which it can set resources. */
    private void start(IWorkerHook hook) throws ReflectiveOperationException {
        Class<?> type;
        try {
            type = Class.forName("org.apache.storm.task.WorkerUserContext");
        } catch (ClassNotFoundException earlier) {
            type = WorkerTopologyContext.class;
        }
        Object context = type.getConstructor(components.topology.getClass(), Map.class, Map.class, Map.class, Map.class, String.class, String.class,
                String.class, Integer.class, List.class, Map.class, Map.class, AtomicReference.class, String.class, AtomicReference.class)
            .newInstance(components.topology, conf, componentOf, tasksOf, fields, conf.get(Config.STORM_ID), text("resources"), text("pids"),
                ObjectReader.getInt(launch.get("port")), localTasks(), defaultResources, userResources, null, null, null);
        try {
            IWorkerHook.class.getMethod("start", Map.class, type).invoke(hook, conf, context);
        } catch (InvocationTargetException e) {
            throw new IllegalStateException("a worker hook did not start: " + e.getCause(), e.getCause());
        }
    }

    synchronized void stopHooks() {
        hooks.forEach(IWorkerHook::shutdown);
        consumers.stop();
    }
}
