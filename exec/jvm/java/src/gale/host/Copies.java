package gale.host;

import com.esotericsoftware.kryo.Kryo;
import com.esotericsoftware.kryo.io.Input;
import com.esotericsoftware.kryo.io.Output;
import java.util.HashMap;
import java.util.Map;
import org.apache.storm.Config;
import org.apache.storm.serialization.SerializationFactory;
import org.objenesis.strategy.StdInstantiatorStrategy;
import org.slf4j.LoggerFactory;

/** Stores the objects of tuples that are set aside, whether or not their classes are registered. A copy's first byte says which way made it. */
final class Copies {
    private static final int MAX_BYTES = 4 << 20;

    private final Map<String, Object> conf;
    private Kryo[] ways;

    Copies(Map<String, Object> conf) {
        this.conf = conf;
    }

    /** Storm's way takes what is registered or Serializable. The other goes field by field. */
    private Kryo[] ways() {
        if (ways == null) {
            Map<String, Object> lenient = new HashMap<>(conf);
            lenient.put(Config.TOPOLOGY_FALL_BACK_ON_JAVA_SERIALIZATION, true);
            Kryo byField = new Kryo();
            byField.setRegistrationRequired(false);
            byField.setReferences(true);
            byField.setInstantiatorStrategy(new StdInstantiatorStrategy());
            ways = new Kryo[] {SerializationFactory.getKryo(lenient), byField};
        }
        return ways;
    }

    /** Returns no bytes if there is no way. */
    byte[] write(Object value) {
        for (int way = 0; way < ways().length; way++) {
            try {
                Output output = new Output(256, MAX_BYTES);
                output.writeByte(way);
                ways[way].writeClassAndObject(output, value);
                return output.toBytes();
            } catch (RuntimeException | StackOverflowError e) {
                LoggerFactory.getLogger(Copies.class).debug("a {} could not be copied", value.getClass().getName(), e);
            }
        }
        return new byte[0];
    }

    /** Returns null for no bytes. */
    Object read(byte[] bytes) {
        return bytes.length == 0 ? null : ways()[bytes[0]].readClassAndObject(new Input(bytes, 1, bytes.length - 1));
    }
}
