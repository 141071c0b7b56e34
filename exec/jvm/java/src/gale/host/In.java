package gale.host;

import java.nio.charset.StandardCharsets;
import java.util.Arrays;

/** Reads what {@link Out} writes. */
final class In {
    final byte[] bytes;
    int at;

    In(byte[] bytes) {
        this.bytes = bytes;
    }

    boolean more() {
        return at < bytes.length;
    }

    int get() {
        return bytes[at++] & 0xff;
    }

    long number() {
        long n = 0;
        for (int shift = 0; ; shift += 7) {
            byte b = bytes[at++];
            n |= (b & 0x7fL) << shift;
            if (b >= 0) {
                return n;
            }
        }
    }

    int count() {
        return (int) number();
    }

    long word() {
        long n = 0;
        for (int shift = 0; shift < Long.SIZE; shift += Byte.SIZE) {
            n |= (long) get() << shift;
        }
        return n;
    }

    byte[] raw(int length) {
        at += length;
        return Arrays.copyOfRange(bytes, at - length, at);
    }

    byte[] blob() {
        return raw(count());
    }

    String text(int length) {
        at += length;
        return new String(bytes, at - length, length, StandardCharsets.UTF_8);
    }

    String text() {
        return text(count());
    }
}
