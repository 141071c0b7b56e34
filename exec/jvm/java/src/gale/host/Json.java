package gale.host;

import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/** Storm's own JSON library, whose package changed in 2.6. Numbers so get the classes that they have in Storm. */
public final class Json {
    private static final Class<?> LIBRARY = library();

    private Json() {
    }

    private static Class<?> library() {
        for (String name : new String[] {"net.minidev.json", "org.json.simple"}) {
            try {
                return Class.forName("org.apache.storm.shade." + name + ".JSONValue");
            } catch (ClassNotFoundException other) {
                continue;
            }
        }
        throw new IllegalStateException("storm-shaded-deps is not among the jars");
    }

    /** Returns the JSON of a value. */
    public static String write(Object value) {
        return (String) call("toJSONString", Object.class, value);
    }

    /** Returns the value of some JSON, or null for null. */
    public static Object read(String text) {
        return text == null ? null : call("parseWithException", String.class, text);
    }

    private static Object call(String method, Class<?> parameter, Object argument) {
        try {
            return LIBRARY.getMethod(method, parameter).invoke(null, argument);
        } catch (ReflectiveOperationException e) {
            throw new IllegalArgumentException("cannot read or write JSON", e);
        }
    }

    @SuppressWarnings("unchecked")
    static Map<String, Object> map(Object value) {
        return value == null ? new HashMap<>() : (Map<String, Object>) value;
    }

    @SuppressWarnings("unchecked")
    static List<Object> list(Object value) {
        return value == null ? new ArrayList<>() : (List<Object>) value;
    }
}
