package gale.host;

import java.math.BigDecimal;
import java.math.BigInteger;
import java.time.Instant;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.apache.storm.serialization.KryoValuesDeserializer;
import org.apache.storm.tuple.Values;

/** Reads what {@link Encoder} writes, and what gale's other components do. */
final class Decoder {
    private final Map<String, Object> conf;
    private final References references;
    private final Copies copies;
    private KryoValuesDeserializer kryo;

    Decoder(Map<String, Object> conf, References references) {
        this.conf = conf;
        this.references = references;
        copies = new Copies(conf);
    }

    /** A tuple has an object that only another JVM had, or one that has ended since. For good means that no replay will bring it again. */
    static final class LostObject extends RuntimeException {
        private static final long serialVersionUID = 1;

        final boolean forGood;

        LostObject(Object shown, boolean forGood) {
            super("the value " + shown + (forGood ? " was an object that could not be stored" : " was an object in another JVM")
                + "; to leave a JVM its class must be in topology.kryo.register");
            this.forGood = forGood;
        }
    }

    List<Object> decode(In in, int end) {
        List<Object> values = new ArrayList<>(4);
        while (in.at < end) {
            values.add(read(in));
        }
        return values;
    }

    private Object read(In in) {
        int tag = in.get();
        if (tag >= Tags.SHORT_STRING) {
            return in.text(tag - Tags.SHORT_STRING);
        } else if (tag >= Tags.SMALL_INT) {
            return (long) (tag - Tags.SMALL_INT);
        }
        switch (tag) {
            case Tags.NIL:
                return null;
            case Tags.FALSE:
            case Tags.TRUE:
                return tag == Tags.TRUE;
            case Tags.INT:
                return signed(in);
            case Tags.UNSIGNED:
                return new BigInteger(Long.toUnsignedString(in.number()));
            case Tags.DECIMAL:
                return new BigDecimal(in.text());
            case Tags.TIME:
                Instant time = Instant.ofEpochSecond(signed(in), in.number());
                in.number(); // its zone
                return time;
            case Tags.NOTED:
                read(in);
                return read(in);
            case Tags.UNTYPED:
                return read(in);
            case Tags.FLOAT:
                return Double.longBitsToDouble(in.word());
            case Tags.STRING:
                return in.text();
            case Tags.BYTES:
                return in.blob();
            case Tags.LIST:
                return readList(in, new ArrayList<>());
            case Tags.MAP:
                return readMap(in);
            case Tags.NAMED:
                return readNamed(in);
            default:
                throw new IllegalArgumentException("a value has the tag " + tag + ", which Java has no class for");
        }
    }

    private static long signed(In in) {
        long zigzag = in.number();
        return zigzag >>> 1 ^ -(zigzag & 1);
    }

    private List<Object> readList(In in, List<Object> list) {
        for (int left = in.count(); left > 0; left--) {
            list.add(read(in));
        }
        return list;
    }

    private Map<Object, Object> readMap(In in) {
        Map<Object, Object> map = new HashMap<>();
        for (int left = in.count(); left > 0; left--) {
            map.put(read(in), read(in));
        }
        return map;
    }

    private Object readNamed(In in) {
        int tag = in.get();
        int length = tag == Tags.STRING ? in.count() : tag - Tags.SHORT_STRING;
        switch (in.get()) {
            case Tags.AS_INTEGER:
                return ((Long) read(in)).intValue();
            case Tags.AS_SHORT:
                return ((Long) read(in)).shortValue();
            case Tags.AS_BYTE:
                return ((Long) read(in)).byteValue();
            case Tags.AS_FLOAT:
                return ((Double) read(in)).floatValue();
            case Tags.AS_VALUES:
                in.get();
                return readList(in, new Values());
            case Tags.AS_KRYO:
                kryo = kryo == null ? new KryoValuesDeserializer(conf) : kryo;
                Object copy = kryo.deserializeObject(in.raw(length - 1));
                read(in);
                return copy;
            case Tags.AS_REFERENCE:
                return found(references.take(in.word()), read(in), false);
            case Tags.AS_COPY:
                return found(copies.read(in.raw(length - 1)), read(in), true);
            default:
                in.at += length - 1;
                return read(in);
        }
    }

    private static Object found(Object value, Object shown, boolean stored) {
        if (value == null) {
            throw new LostObject(shown, stored);
        }
        return value;
    }
}
