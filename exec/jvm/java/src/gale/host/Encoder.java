package gale.host;

import java.lang.reflect.Array;
import java.math.BigDecimal;
import java.math.BigInteger;
import java.nio.charset.StandardCharsets;
import java.sql.Timestamp;
import java.time.Instant;
import java.util.ArrayList;
import java.util.Collection;
import java.util.Date;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import org.apache.storm.serialization.KryoValuesSerializer;
import org.apache.storm.tuple.Values;
import org.slf4j.LoggerFactory;

/** Writes one task's tuples in gale's encoding. A value that gale has no type for stays a reference, unless it leaves the JVM. */
final class Encoder {
    /** Gale's limit on a tuple. Its limit on depth is 64, of which a named list takes two. */
    private static final int MAX_BYTES = 16 << 20;
    private static final int MAX_DEPTH = 24;
    /** A collection that travels as an object is shown to taps only if it is this small. */
    private static final int MOST_SHOWN = 100;
    /** A longer number is shown as text. */
    private static final int MOST_DIGITS = 100;
    /** Up to this length, a loop over a text's characters is faster than a copy of its bytes. */
    private static final int SHORT_TEXT = 24;

    private final Out out = new Out();
    private final Map<String, Object> conf;
    private final References references;
    private final Copies copies;
    private KryoValuesSerializer kryo;
    private boolean warned;
    private int takers;
    private boolean leaves;
    private boolean kept;
    private boolean shown;

    Encoder(Map<String, Object> conf, References references) {
        this.conf = conf;
        this.references = references;
        copies = new Copies(conf);
    }

    /** Returns a buffer that is used again. Receivers are Java tasks, and toOthers means that a component of another kind reads it too. */
    Out encode(List<Object> values, int receivers, boolean someAreRemote, boolean toOthers) {
        shown = toOthers;
        out.size = 0;
        takers = receivers;
        leaves = someAreRemote;
        for (Object value : values) {
            write(value, 0);
        }
        if (out.size > MAX_BYTES) {
            throw new IllegalArgumentException("the tuple has " + out.size + " bytes, more than gale's limit of 16 MiB");
        }
        return out;
    }

    /** Encodes an input so that it can be stored, with a copy of each object. */
    Out encodeToKeep(List<Object> values) {
        kept = true;
        try {
            return encode(values, 1, false, true);
        } finally {
            kept = false;
        }
    }

    private void write(Object value, int depth) {
        if (writePlain(value)) {
            return;
        }
        Class<?> type = value.getClass();
        if (depth < MAX_DEPTH && (type == ArrayList.class || type == Values.class)) {
            if (type == Values.class) {
                name(Tags.AS_VALUES);
            }
            out.put(Tags.LIST).number(((List<?>) value).size());
            ((List<?>) value).forEach(item -> write(item, depth + 1));
        } else if (depth < MAX_DEPTH && type == HashMap.class && hasTextKeys((Map<?, ?>) value)) {
            writeMap((Map<?, ?>) value, depth);
        } else {
            writeObject(value, depth);
        }
    }

    private boolean writePlain(Object value) {
        if (value instanceof String) {
            writeText((String) value);
        } else if (value instanceof Long) {
            writeInteger((Long) value);
        } else if (value instanceof Integer || value instanceof Short || value instanceof Byte) {
            name(value instanceof Integer ? Tags.AS_INTEGER : value instanceof Short ? Tags.AS_SHORT : Tags.AS_BYTE);
            writeInteger(((Number) value).longValue());
        } else if (value instanceof Double || value instanceof Float) {
            if (value instanceof Float) {
                name(Tags.AS_FLOAT);
            }
            out.put(Tags.FLOAT).word(Double.doubleToRawLongBits(((Number) value).doubleValue()));
        } else if (value instanceof Boolean) {
            out.put((Boolean) value ? Tags.TRUE : Tags.FALSE);
        } else if (value instanceof byte[]) {
            out.put(Tags.BYTES).blob((byte[]) value);
        } else if (value == null) {
            out.put(Tags.NIL);
        } else {
            return false;
        }
        return true;
    }

    private void writeInteger(long n) {
        if (n >= 0 && n < Tags.SMALL_INT) {
            out.put(Tags.SMALL_INT | (int) n);
        } else {
            out.put(Tags.INT).number(n << 1 ^ n >> 63);
        }
    }

    private void writeText(String text) {
        int start = out.size;
        if (text.length() > SHORT_TEXT || !beginText(text.length()).ascii(text)) {
            out.size = start;
            byte[] bytes = text.getBytes(StandardCharsets.UTF_8);
            beginText(bytes.length).raw(bytes, bytes.length);
        }
    }

    private Out beginText(int length) {
        return length < Tags.SHORT_STRING ? out.put(Tags.SHORT_STRING | length) : out.put(Tags.STRING).number(length);
    }

    private void name(int kind) {
        out.put(Tags.NAMED).put(Tags.SHORT_STRING | 1).put(kind);
    }

    private static boolean hasTextKeys(Map<?, ?> map) {
        return map.keySet().stream().allMatch(key -> key instanceof String);
    }

    /** Gale keeps a map in the order of its encoded keys. */
    private void writeMap(Map<?, ?> map, int depth) {
        out.put(Tags.MAP).number(map.size());
        Map<String, Object> sorted = new TreeMap<>();
        int start = out.size;
        map.forEach((key, value) -> {
            writeText((String) key);
            sorted.put(new String(out.bytes, start, out.size - start, StandardCharsets.ISO_8859_1), value);
            out.size = start;
        });
        sorted.forEach((key, value) -> {
            out.raw(key.getBytes(StandardCharsets.ISO_8859_1), key.length());
            write(value, depth + 1);
        });
    }

    private void writeObject(Object value, int depth) {
        int receivers = takers;
        byte[] bytes = receivers == 0 ? null : kept ? copies.write(value) : leaves ? serialize(value) : null;
        if (bytes != null) {
            out.put(Tags.NAMED);
            beginText(1 + bytes.length).put(kept ? Tags.AS_COPY : Tags.AS_KRYO).raw(bytes, bytes.length);
        } else if (receivers > 0) {
            out.put(Tags.NAMED);
            beginText(1 + Long.BYTES).put(Tags.AS_REFERENCE).word(references.keep(value, receivers));
        }
        takers = 0; // what is shown is never read back
        show(value, depth + 1);
        takers = receivers;
    }

    private void show(Object value, int depth) {
        if (depth < MAX_DEPTH && value instanceof Collection && (shown || ((Collection<?>) value).size() <= MOST_SHOWN)) {
            write(new ArrayList<>((Collection<?>) value), depth);
        } else if (depth < MAX_DEPTH && value instanceof Map && (shown || ((Map<?, ?>) value).size() <= MOST_SHOWN) && hasTextKeys((Map<?, ?>) value)) {
            writeMap((Map<?, ?>) value, depth);
        } else if (depth < MAX_DEPTH && shown && value.getClass().isArray()) {
            write(IntStream.range(0, Array.getLength(value)).mapToObj(i -> Array.get(value, i)).collect(Collectors.toCollection(ArrayList::new)), depth);
        } else if (isDecimal(value)) {
            out.put(Tags.DECIMAL).text(new BigDecimal(value.toString()).toPlainString());
        } else if (value instanceof Instant || value instanceof Date) {
            Instant time = value instanceof Instant ? (Instant) value
                : value instanceof Timestamp ? ((Date) value).toInstant() : Instant.ofEpochMilli(((Date) value).getTime());
            out.put(Tags.TIME).number(time.getEpochSecond() << 1 ^ time.getEpochSecond() >> 63).number(time.getNano()).number(0);
        } else if (shown || value instanceof Enum || value instanceof Comparable && value.getClass().getName().startsWith("java.")) {
            writeText(value.toString());
        } else {
            writeText(value.getClass().getName());
        }
    }

    private static boolean isDecimal(Object value) {
        BigDecimal number = value instanceof BigInteger ? new BigDecimal((BigInteger) value) : value instanceof BigDecimal ? (BigDecimal) value : null;
        return number != null && number.precision() + Math.abs((long) number.scale()) <= MOST_DIGITS;
    }

    /** Returns null if Kryo cannot. The value then still reaches the tasks of this JVM, and fails at the others. */
    private byte[] serialize(Object value) {
        try {
            kryo = kryo == null ? new KryoValuesSerializer(conf) : kryo;
            return kryo.serializeObject(value);
        } catch (RuntimeException e) {
            if (!warned) {
                LoggerFactory.getLogger(Encoder.class).error("a {} cannot go to another worker", value.getClass().getName(), e);
            }
            warned = true;
            return null;
        }
    }
}
