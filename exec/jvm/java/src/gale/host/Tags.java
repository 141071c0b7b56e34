package gale.host;

/**
 * The tags of gale's encoding of values, as exec/tuple defines them.
 * A value whose class its tag does not tell is NAMED: one of the bytes below and what that needs, and then the value as gale sees it.
 */
final class Tags {
    static final int NIL = 0;
    static final int FALSE = 1;
    static final int TRUE = 2;
    static final int INT = 3;
    static final int FLOAT = 5;
    static final int STRING = 6;
    static final int BYTES = 7;
    static final int LIST = 9;
    static final int MAP = 10;
    static final int NAMED = 11;
    static final int SMALL_INT = 0x40;
    static final int SHORT_STRING = 0x80;

    static final int AS_INTEGER = 'i';
    static final int AS_SHORT = 's';
    static final int AS_BYTE = 'b';
    static final int AS_FLOAT = 'f';
    static final int AS_VALUES = 'v';
    /** Kryo's bytes follow. */
    static final int AS_KRYO = 'k';
    /** An id among the {@link References} follows, in eight bytes. The worker knows this one too. */
    static final int AS_REFERENCE = 'r';

    private Tags() {
    }
}
