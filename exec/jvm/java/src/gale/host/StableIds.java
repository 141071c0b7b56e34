package gale.host;

import java.security.Provider;
import java.security.SecureRandom;
import java.security.SecureRandomSpi;
import java.security.Security;
import java.util.Arrays;
import java.util.Random;
import java.util.UUID;

/**
 * Has Trident's own classes draw the same ids at each run of a main, so that the same program gives the same topology, and `gale apply` sees no change.
 * They name the parts of a plan by UUID, whose only source is the default SecureRandom. Every other caller still gets that.
 */
final class StableIds extends SecureRandomSpi {
    private static final long serialVersionUID = 1;

    private final SecureRandom real = new SecureRandom();
    private final Random repeatable = new Random(1);

    private StableIds() {
    }

    /** Only UUID keeps this source: the provider is gone again before the main runs. */
    @SuppressWarnings("deprecation")
    static void install() {
        StableIds source = new StableIds();
        Provider provider = new Provider("gale", 1, "ids of Trident's plans") {
            private static final long serialVersionUID = 1;

            {
                putService(new Service(this, "SecureRandom", "gale", StableIds.class.getName(), null, null) {
                    @Override
                    public Object newInstance(Object parameter) {
                        return source;
                    }
                });
            }
        };
        Security.insertProviderAt(provider, 1);
        UUID.randomUUID();
        Security.removeProvider(provider.getName());
    }

    @Override
    protected void engineNextBytes(byte[] bytes) {
        String caller = Arrays.stream(new Throwable().getStackTrace()).map(StackTraceElement::getClassName)
            .filter(name -> !name.startsWith("java.") && !name.equals(StableIds.class.getName())).findFirst().orElse("");
        (caller.startsWith("org.apache.storm.trident.") ? repeatable : real).nextBytes(bytes);
    }

    @Override
    protected void engineSetSeed(byte[] seed) {
        real.setSeed(seed);
    }

    @Override
    protected byte[] engineGenerateSeed(int length) {
        return real.generateSeed(length);
    }
}
