package gale.host;

import java.lang.invoke.MethodType;
import java.lang.reflect.Array;
import java.lang.reflect.Constructor;
import java.lang.reflect.Executable;
import java.lang.reflect.Field;
import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Method;
import java.lang.reflect.Modifier;
import java.math.BigDecimal;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.Comparator;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;

/** Makes objects as a Flux file describes them: by a constructor or a factory, then properties, then methods. */
final class Beans {
    private static final List<Class<?>> NUMBERS = Arrays.asList(Integer.class, Long.class, Double.class, Float.class, Short.class, Byte.class);
    /** The cost of a value that cannot be given as a type. Of several overloads the cheapest is called. */
    private static final int UNFIT = 1 << 16;

    /** The entries of `components`, by id. */
    final Map<String, Object> named = new HashMap<>();

    /** Any mistake is worded with the line that the object is on. */
    Object make(Map<String, Object> definition) {
        try {
            return configure(construct(Class.forName((String) definition.get("className")), definition), definition);
        } catch (ReflectiveOperationException | LinkageError | IllegalArgumentException e) {
            Throwable cause = e instanceof InvocationTargetException ? e.getCause() : e;
            String explained = Launch.explain(cause);
            String message = explained != null ? explained
                : cause == e && !(e instanceof LinkageError) ? e.getMessage() : definition.get("className") + " threw " + cause;
            throw new Launch.Refusal(definition.get("at") + ": " + message, cause);
        }
    }

    private Object construct(Class<?> type, Map<String, Object> definition) throws ReflectiveOperationException {
        if (definition.get("factory") != null && definition.get("constructorArgs") == null) {
            return call(type, null, (String) definition.get("factory"), arguments(definition.get("factoryArgs")));
        }
        List<Object> given = arguments(definition.get("constructorArgs"));
        Constructor<?> constructor = choose(Arrays.asList(type.getConstructors()), given, "public constructor of " + type.getName());
        constructor.setAccessible(!type.getName().startsWith("java."));
        return constructor.newInstance(convertAll(given, constructor));
    }

    private Object configure(Object object, Map<String, Object> definition) throws ReflectiveOperationException {
        for (Object entry : Json.list(definition.get("properties"))) {
            Map<String, Object> property = new HashMap<>(Json.map(entry));
            String name = String.valueOf(property.remove("name"));
            set(object, name, property.containsKey("value") ? plain(property.get("value")) : resolve(property));
        }
        for (Object entry : Json.list(definition.get("configMethods"))) {
            call(object.getClass(), object, String.valueOf(Json.map(entry).get("name")), arguments(Json.map(entry).get("args")));
        }
        return object;
    }

    private static void set(Object object, String name, Object value) throws ReflectiveOperationException {
        String setter = "set" + name.substring(0, 1).toUpperCase(java.util.Locale.ROOT) + name.substring(1);
        Field field = Arrays.stream(object.getClass().getFields()).filter(each -> each.getName().equals(name)).findAny().orElse(null);
        if (field == null || Arrays.stream(object.getClass().getMethods()).anyMatch(method -> method.getName().equals(setter))) {
            call(object.getClass(), object, setter, Collections.singletonList(value));
        } else {
            field.set(object, convert(value, field.getType()));
        }
    }

    /** Calls a static method if the target is null. */
    static Object call(Class<?> type, Object target, String name, List<Object> given) throws ReflectiveOperationException {
        List<Method> methods = Arrays.stream(type.getMethods()).filter(method -> method.getName().equals(name))
            .filter(method -> target != null || Modifier.isStatic(method.getModifiers())).collect(Collectors.toList());
        Method method = choose(methods, given, "public method " + name + " of " + type.getName());
        method.setAccessible(!method.getDeclaringClass().getName().startsWith("java."));
        return method.invoke(target, convertAll(given, method));
    }

    private List<Object> arguments(Object list) {
        return Json.list(list).stream().map(this::resolve).collect(Collectors.toList());
    }

    private Object resolve(Object argument) {
        Map<String, Object> map = argument instanceof Map ? Json.map(argument) : Collections.emptyMap();
        if (map.size() == 1 && map.containsKey("ref")) {
            return find(map.get("ref"));
        } else if (map.size() == 1 && map.containsKey("reflist")) {
            return Json.list(map.get("reflist")).stream().map(this::find).collect(Collectors.toList());
        }
        return plain(argument);
    }

    private Object find(Object id) {
        if (!named.containsKey(String.valueOf(id))) {
            throw new IllegalArgumentException("there is no entry \"" + id + "\" in `components` above");
        }
        return named.get(String.valueOf(id));
    }

    /** Gives a value the classes that Flux's YAML would. */
    private static Object plain(Object value) {
        if (value instanceof List) {
            return Json.list(value).stream().map(Beans::plain).collect(Collectors.toList());
        } else if (value instanceof Map) {
            Map<String, Object> map = new LinkedHashMap<>();
            Json.map(value).forEach((key, item) -> map.put(key, plain(item)));
            return map;
        } else if (value instanceof Long && (Long) value == ((Long) value).intValue()) {
            return ((Long) value).intValue();
        }
        return value instanceof BigDecimal ? (Object) ((BigDecimal) value).doubleValue() : value;
    }

    private static <T extends Executable> T choose(List<T> overloads, List<Object> given, String what) {
        Comparator<T> byCost = Comparator.comparingLong(overload -> cost(given, overload));
        return overloads.stream().filter(overload -> cost(given, overload) < UNFIT).min(byCost.thenComparing(Executable::toString)).orElseThrow(() -> {
            List<Class<?>> types = given.stream().map(value -> value == null ? Void.class : value.getClass()).collect(Collectors.toList());
            String others = overloads.stream().map(overload -> signature(Arrays.asList(overload.getParameterTypes())))
                .distinct().sorted().collect(Collectors.joining(" or "));
            return new IllegalArgumentException(others.isEmpty() ? "there is no " + what : "the " + what + " takes " + others + ", and not " + signature(types));
        });
    }

    private static String signature(List<Class<?>> types) {
        return types.stream().map(Class::getSimpleName).collect(Collectors.joining(", ", "(", ")"));
    }

    private static long cost(List<Object> given, Executable overload) {
        long sum = given.size() == overload.getParameterCount() ? 0 : UNFIT;
        for (int i = 0; sum < UNFIT && i < given.size(); i++) {
            sum += cost(given.get(i), overload.getParameterTypes()[i]);
        }
        return sum;
    }

    private static int cost(Object value, Class<?> wanted) {
        Class<?> type = MethodType.methodType(wanted).wrap().returnType();
        if (value == null) {
            return wanted.isPrimitive() ? UNFIT : 0;
        } else if (type.isInstance(value)) {
            return type == value.getClass() ? 0 : type == Object.class ? 2 : 1;
        } else if (value instanceof Number && NUMBERS.contains(type)) {
            boolean whole = type != Double.class && type != Float.class;
            return whole && ((Number) convert(value, type)).doubleValue() != ((Number) value).doubleValue() ? UNFIT : 2 + NUMBERS.indexOf(type);
        } else if (value instanceof List && type.isArray()) {
            return 3 + ((List<?>) value).stream().mapToInt(item -> cost(item, type.getComponentType())).max().orElse(0);
        } else if (value instanceof String && type.isEnum()) {
            return convert(value, type) == null ? UNFIT : 3;
        }
        return type == String.class && (value instanceof Number || value instanceof Boolean) ? 20 : UNFIT;
    }

    private static Object[] convertAll(List<Object> given, Executable overload) {
        List<Object> converted = new ArrayList<>();
        given.forEach(value -> converted.add(convert(value, overload.getParameterTypes()[converted.size()])));
        return converted.toArray();
    }

    private static Object convert(Object value, Class<?> wanted) {
        Class<?> type = MethodType.methodType(wanted).wrap().returnType();
        if (value == null || type.isInstance(value)) {
            return value;
        } else if (value instanceof Number && NUMBERS.contains(type)) {
            Number n = (Number) value;
            return new Object[] {n.intValue(), n.longValue(), n.doubleValue(), n.floatValue(), n.shortValue(), n.byteValue()}[NUMBERS.indexOf(type)];
        } else if (value instanceof List && type.isArray()) {
            List<?> items = (List<?>) value;
            Object array = Array.newInstance(type.getComponentType(), items.size());
            for (int i = 0; i < items.size(); i++) {
                Array.set(array, i, convert(items.get(i), type.getComponentType()));
            }
            return array;
        } else if (type.isEnum()) {
            return Arrays.stream(type.getEnumConstants()).filter(constant -> ((Enum<?>) constant).name().equals(value)).findAny().orElse(null);
        }
        return type == String.class ? value.toString() : value;
    }
}
