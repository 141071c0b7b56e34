package proctree

import (
	"bufio"
	"os/exec"
	"syscall"
	"testing"
	"time"
)

// family holds 64 MiB that its three processes share. One is an orphan, and a fourth has used a tenth of a second and ended.
const family = `import os, sys, time
held = b"x" * (64 << 20)
if os.fork() == 0:
    while time.process_time() < 0.1: pass
    if os.fork() == 0: sys.stdin.read()
    os._exit(0)
os.wait()
if os.fork() == 0:
    os.setsid()
    print("ready", flush=True)
sys.stdin.read()
`

func TestATreeIsMeasuredWhole(t *testing.T) {
	if testing.Short() {
		t.Skip("needs Python")
	}
	cmd := exec.Command("python3", "-c", family)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	stdin, _ := cmd.StdinPipe()
	stdout, _ := cmd.StdoutPipe()
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	defer cmd.Wait() //nolint:errcheck // it ends with its input
	defer stdin.Close()
	if _, err := bufio.NewReader(stdout).ReadString('\n'); err != nil {
		t.Fatal(err)
	}
	var meter Meter
	usages := meter.Measure(cmd.Process.Pid, 0)
	u := usages[0]
	if len(u.PIDs) != 3 || u.CPU < 80*time.Millisecond || u.Memory < 3*64<<20 || u.Unshared() < 64<<20 || u.Unshared() > 2*64<<20 || usages[1].PIDs != nil {
		t.Errorf("got %+v, of which %d bytes are unshared", usages, u.Unshared())
	}
}
