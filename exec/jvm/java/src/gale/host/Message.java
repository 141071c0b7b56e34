package gale.host;

/** The first byte of each message. The worker's messages.go has the same numbers, and says what follows each. */
final class Message {
    static final int TUPLES = 1;
    static final int TICK = 2;
    static final int EMIT = 3;
    static final int ACK = 4;
    static final int FAIL = 5;
    static final int RENEW = 6;
    static final int SYNC = 7;
    static final int GRANT = 8;
    static final int ACTIVATE = 9;
    static final int DEACTIVATE = 10;
    static final int STOP = 11;
    static final int READY = 12;
    static final int ERROR = 13;
    static final int CRASH = 14;
    static final int GAUGE = 15;
    static final int COUNT = 16;
    static final int PASS = 17;
    static final int DONE = 18;
    static final int LOST = 19;
    static final int KEEP = 20;
    static final int START = 21;
    static final int ABANDON = 22;
    static final int LOCAL = 23;
    static final int LIST = 24;
    static final int WRITE = 25;
    static final int REPLY = 26;
    static final int REQUEST = 27;
    static final int ANSWER = 28;
    static final int LEVELS = 29;
    static final int THREADS = 30;

    /** The flags of inputs. */
    static final int TRACKED = 1;
    static final int MAY_BE_KEPT = 2;

    private Message() {
    }
}
