package integration

import (
	"os"
	"os/exec"
	"testing"
)

// The campaign waits on conditions alone, so a slow machine only makes it longer.
func TestASeededRoundOfFaultsBreaksNoPromise(t *testing.T) {
	t.Parallel()
	gale := galeBinary(t)
	if _, err := os.Stat("/dev/net/tun"); err != nil || exec.Command("unshare", "--net", "--mount", "--pid", "--fork", "nsenter", "--version").Run() != nil {
		lacks(t, "nsenter, /dev/net/tun and the right to `unshare`")
	}
	if _, err := exec.LookPath("ip"); err != nil {
		lacks(t, "iproute2")
	}
	needLoopDevices(t)
	output, err := exec.CommandContext(t.Context(), built(t, "campaign", "../scripts/campaign"), "--seed", "1", "--faults", "10", "--rate", "50",
		"--dir", t.TempDir(), "--gale", gale, "--numbered", built(t, "numbered", "../scripts/campaign/numbered")).CombinedOutput()
	if t.Logf("%s", output); err != nil {
		t.Fatal(err)
	}
	expectText(t, string(output), "every promise was kept")
}
