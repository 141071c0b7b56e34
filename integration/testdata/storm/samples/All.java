package samples;

/** Submits every sample, so that Storm's local cluster need start only once. It takes a folder. */
public final class All {
    private All() {
    }

    public static void main(String[] args) throws Exception {
        new Results(args[0]).firstTime("crash"); // it would end the whole local cluster
        Core.main(new String[] {args[0], "2"});
        Windows.main(args);
        Batches.main(new String[] {args[0], "10", "1"});
        Batches.Shout.main(new String[] {"hello", ""});
    }
}
