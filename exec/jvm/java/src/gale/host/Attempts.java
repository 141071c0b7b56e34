package gale.host;

import java.lang.reflect.Field;
import java.util.List;
import java.util.Map;
import org.apache.storm.trident.topology.MasterBatchCoordinator;
import org.apache.storm.trident.topology.state.TransactionalState;
import org.slf4j.LoggerFactory;

/**
 * When it opens, Trident's coordinator forgets how often the last of its pending batches has been tried, and counts from 0 again.
 * A bolt that has outlived it ignores an attempt below one that it has seen, so each of those would cost a whole time-out.
 */
final class Attempts {
    private Attempts() {
    }

    /** Gives a coordinator that has just opened all the counts that were stored. */
    @SuppressWarnings("unchecked")
    static void restore(MasterBatchCoordinator coordinator) {
        try {
            Map<Long, Integer> attempts = (Map<Long, Integer>) field(coordinator, "attemptIds");
            long current = (Long) field(coordinator, "currTransaction");
            for (TransactionalState state : (List<TransactionalState>) field(coordinator, "states")) {
                Json.map(state.getData("currattempts")).forEach((batch, attempt) -> attempts.merge(Long.valueOf(batch), ((Number) attempt).intValue(), Math::max));
            }
            attempts.keySet().removeIf(batch -> batch < current);
        } catch (ReflectiveOperationException e) {
            LoggerFactory.getLogger(Attempts.class).warn("after a restart, this Storm's Trident may wait for time-outs", e);
        }
    }

    private static Object field(MasterBatchCoordinator coordinator, String name) throws ReflectiveOperationException {
        Field field = MasterBatchCoordinator.class.getDeclaredField(name);
        field.setAccessible(true);
        return field.get(coordinator);
    }
}
