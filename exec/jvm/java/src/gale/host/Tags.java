package gale.host;

/**
 * The tags of gale's encoding of values, as exec/tuple defines them.
 * A value whose class its tag does not tell is NAMED: one of the bytes below and what that needs, and then the value as gale sees it.
 * The name of a Go type begins with none of those bytes.
 */
final class Tags {
    static final int NIL = 0;
    static final int FALSE = 1;
    static final int TRUE = 2;
    static final int INT = 3;
    static final int UNSIGNED = 4;
    static final int FLOAT = 5;
    static final int STRING = 6;
    static final int BYTES = 7;
    static final int TIME = 8;
    static final int LIST = 9;
    static final int MAP = 10;
    static final int NAMED = 11;
    static final int DECIMAL = 12;
    static final int UNTYPED = 13;
    static final int NOTED = 14;
    static final int SMALL_INT = 0x40;
    static final int SHORT_STRING = 0x80;

    static final int AS_INTEGER = 1;
    static final int AS_SHORT = 2;
    static final int AS_BYTE = 3;
    static final int AS_FLOAT = 4;
    static final int AS_VALUES = 5;
    /** Kryo's bytes follow. */
    static final int AS_KRYO = 6;
    /** An id among the {@link References} follows, in eight bytes. The worker knows this one too. */
    static final int AS_REFERENCE = 7;
    /** What {@link Copies} has made of it follows, which is nothing if it could not. */
    static final int AS_COPY = 8;

    private Tags() {
    }
}
