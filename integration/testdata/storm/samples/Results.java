package samples;

import java.io.FileOutputStream;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.charset.StandardCharsets;
import org.apache.storm.Config;

/** Appends lines to files in one folder. A line is there once the call returns, so it outlasts kill -9. */
public final class Results implements java.io.Serializable {
    private static final long serialVersionUID = 1;

    final String folder;

    public Results(String folder) {
        this.folder = folder;
    }

    public void add(String file, Object line) {
        try (FileOutputStream out = new FileOutputStream(folder + "/" + file, true)) {
            out.write((line + "\n").getBytes(StandardCharsets.UTF_8));
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }

    boolean firstTime(String what) {
        return new java.io.File(folder, what).mkdir();
    }

    boolean lacks(String file) {
        return !new java.io.File(folder, file).exists();
    }

    static Config config() {
        Config config = new Config();
        config.setMessageTimeoutSecs(10);
        return config;
    }
}
