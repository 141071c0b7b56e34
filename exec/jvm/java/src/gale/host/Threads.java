package gale.host;

/** Starts the host's own threads, none of which keeps the JVM alive. */
final class Threads {
    private Threads() {
    }

    static Thread start(String name, Runnable work) {
        Thread thread = new Thread(work, name);
        thread.setDaemon(true);
        thread.start();
        return thread;
    }
}
