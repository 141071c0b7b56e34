package gale.host;

import java.nio.charset.StandardCharsets;
import java.util.Arrays;

/** A growing buffer of varints and bytes. */
final class Out {
    byte[] bytes = new byte[1024];
    int size;

    private void room(int more) {
        if (size + more > bytes.length) {
            bytes = Arrays.copyOf(bytes, Math.max(size + more, 2 * bytes.length));
        }
    }

    Out put(int b) {
        room(1);
        bytes[size++] = (byte) b;
        return this;
    }

    Out raw(byte[] from, int length) {
        room(length);
        System.arraycopy(from, 0, bytes, size, length);
        size += length;
        return this;
    }

    /** Appends a text, and reports whether it is all ASCII. If not, what it has appended is of no use. */
    boolean ascii(String text) {
        int length = text.length();
        room(length);
        int all = 0;
        for (int i = 0; i < length; i++) {
            char c = text.charAt(i);
            bytes[size + i] = (byte) c;
            all |= c;
        }
        size += length;
        return all < 0x80;
    }

    Out number(long n) {
        room(10);
        long rest = n;
        for (; (rest & ~0x7fL) != 0; rest >>>= 7) {
            bytes[size++] = (byte) (rest | 0x80);
        }
        bytes[size++] = (byte) rest;
        return this;
    }

    /** Appends eight bytes, the lowest first. */
    Out word(long n) {
        for (int shift = 0; shift < Long.SIZE; shift += Byte.SIZE) {
            put((int) (n >>> shift));
        }
        return this;
    }

    Out blob(byte[] b) {
        return number(b.length).raw(b, b.length);
    }

    Out text(String s) {
        return blob(s.getBytes(StandardCharsets.UTF_8));
    }

    byte[] copy() {
        return Arrays.copyOf(bytes, size);
    }
}
