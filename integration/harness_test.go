package integration

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
)

// patience bounds every wait. It is generous, because the tests assert outcomes and not speed.
const patience = 90 * time.Second

// binDir holds the programs that the tests build.
var binDir string

func TestMain(m *testing.M) {
	var err error
	if binDir, err = os.MkdirTemp("", "gale-integration-"); err != nil {
		panic(err)
	}
	defer os.RemoveAll(binDir)
	defer removeCgroups()
	m.Run()
}

var builds sync.Map

// built returns the program of a Go package, which it builds once, with the race detector if the tests have it.
func built(t *testing.T, name, pkg string) string {
	t.Helper()
	if testing.Short() {
		t.Skip("builds and runs real programs")
	}
	path := filepath.Join(binDir, name)
	build, _ := builds.LoadOrStore(name, sync.OnceValue(func() error {
		info, _ := debug.ReadBuildInfo()
		race := slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
		if output, err := exec.Command("go", "build", fmt.Sprint("-race=", race), "-o", path, pkg).CombinedOutput(); err != nil {
			return fmt.Errorf("build %s: %w\n%s", pkg, err, output)
		}
		return nil
	}))
	check(t, build.(func() error)())
	return path
}

func galeBinary(t *testing.T) string { return built(t, "gale", "..") }

// testTopologies returns the program in testdata/topologies, whose argument chooses a topology.
func testTopologies(t *testing.T) string { return built(t, "topologies", "./testdata/topologies") }

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// lacks skips a test that this machine cannot run. A full run in CI must run them all.
func lacks(t *testing.T, what string) {
	t.Helper()
	if os.Getenv("CI") != "" && !testing.Short() {
		t.Fatal("needs " + what)
	}
	t.Skip("needs " + what)
}

// eventually waits until try returns nil, and otherwise fails with its last error.
func eventually(t *testing.T, try func() error) {
	t.Helper()
	within(t, patience, try)
}

func within(t *testing.T, limit time.Duration, try func() error) {
	t.Helper()
	deadline := time.Now().Add(limit)
	for err := try(); err != nil; err = try() {
		if time.Now().After(deadline) {
			t.Fatalf("after %s: %v", limit, err)
		}
		time.Sleep(100 * time.Millisecond)
	}
}

func writeFile(t *testing.T, path, content string) string {
	t.Helper()
	check(t, os.MkdirAll(filepath.Dir(path), 0o700))
	check(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

func appendTo(t *testing.T, path, content string) {
	t.Helper()
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND, 0)
	check(t, err)
	_, err = file.WriteString(content)
	check(t, errors.Join(err, file.Close()))
}

func expectText(t *testing.T, text string, wanted ...string) {
	t.Helper()
	for _, want := range wanted {
		if !strings.Contains(text, want) {
			t.Errorf("%q is not in:\n%s", want, text)
		}
	}
}

// galeCommand prepares gale with env, and with nothing that leads to a node of the user's own.
func galeCommand(ctx context.Context, t *testing.T, env []string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, galeBinary(t), args...)
	inherited := slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "GALE_") })
	cmd.Env = slices.Concat(inherited, []string{"XDG_STATE_HOME=" + filepath.Join(binDir, "state"), "GORACE=atexit_sleep_ms=0"}, env)
	return cmd
}

// result is how a command ended.
type result struct {
	t              *testing.T
	args           []string
	stdout, stderr string
	err            error
}

// runGale runs a command to its end.
func runGale(t *testing.T, env []string, args ...string) result {
	t.Helper()
	return runGaleIn(t, nil, env, args...)
}

func runGaleIn(t *testing.T, inside *namespace, env []string, args ...string) result {
	t.Helper()
	galeBinary(t)
	ctx, cancel := context.WithTimeout(t.Context(), 3*patience) // it may have to compile a topology
	defer cancel()
	var stdout, stderr bytes.Buffer
	cmd := galeCommand(ctx, t, env, args...)
	inside.enter(cmd)
	cmd.Stdout, cmd.Stderr, cmd.WaitDelay = &stdout, &stderr, time.Second
	err := cmd.Run()
	if ctx.Err() != nil {
		t.Fatalf("gale %s did not end:\n%s", args, &stderr)
	}
	return result{t: t, args: args, stdout: stdout.String(), stderr: stderr.String(), err: err}
}

// ok requires success, with each of wanted on standard output, which it returns.
func (r result) ok(wanted ...string) string {
	r.t.Helper()
	if r.err != nil {
		r.t.Fatalf("gale %s: %v\n%s%s", r.args, r.err, r.stdout, r.stderr)
	}
	expectText(r.t, r.stdout, wanted...)
	return r.stdout
}

// fails requires failure, with each of wanted on standard error, which it returns.
func (r result) fails(wanted ...string) string {
	r.t.Helper()
	if r.err == nil {
		r.t.Fatalf("gale %s succeeded:\n%s", r.args, r.stdout)
	}
	expectText(r.t, r.stderr, wanted...)
	return r.stderr
}

// decoded requires success, and reads standard output as JSON.
func decoded[T any](r result) (value T) {
	r.t.Helper()
	check(r.t, json.Unmarshal([]byte(r.ok()), &value))
	return value
}

// expectIn is expectText for a condition that is waited on.
func expectIn(text, want string) error {
	if !strings.Contains(text, want) {
		return fmt.Errorf("%q is not in:\n%s", want, text)
	}
	return nil
}
