package gale.host;

import java.util.Map;
import org.apache.logging.log4j.Level;
import org.apache.logging.log4j.core.LoggerContext;
import org.apache.logging.log4j.core.config.Configurator;

/** Changes the levels of log4j's loggers. It is a class apart, so that a JVM without log4j runs until a level is set. */
final class LogLevels {
    private LogLevels() {
    }

    /** Gives the loggers that are not named their first levels again. */
    static void set(Map<String, String> levels) {
        LoggerContext.getContext(false).reconfigure();
        if (levels.containsKey("ROOT")) {
            Configurator.setRootLevel(Level.valueOf(levels.remove("ROOT")));
        }
        levels.forEach((logger, level) -> Configurator.setLevel(logger, Level.valueOf(level)));
    }
}
