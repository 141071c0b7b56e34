package integration

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/gale/gale/node/api"
)

// The expectations below hold on Storm itself, in TestTheSamplesOnStorm, and on gale.

func (r results) expectCore() {
	r.t.Helper()
	r.has("acked", "numbers")
	at := func(task func(n int) int) []string {
		return linesFor(200, func(n int) string { return fmt.Sprint(n, " ", task(n)) })
	}
	// Storm hashes the list of a key's values, which for "k0" gives 31 + 31*'k' + '0'.
	r.are("fields", at(func(n int) int { return (31 + 31*'k' + '0' + n%7) % 3 })...)
	r.are("all", slices.Concat(at(func(int) int { return 0 }), at(func(int) int { return 1 }))...)
	r.are("global", at(func(int) int { return 0 })...)
	r.are("custom", at(func(n int) int { return n % 2 })...)
	r.are("direct", at(func(n int) int { return n % 3 })...)
	r.are("doubled", linesFor(200, func(n int) string { return fmt.Sprint(2 * n) })...)
	r.are("hooked", linesFor(200, func(n int) string { return fmt.Sprint(n) })...)
	r.are("targets", "[all, all, custom, fields, global]")
	r.are("ticks", "__system 1")
	r.are("values", "(Integer:-1 Long:1099511627776 Short:2 Byte:3 Float:1.5 Double:2.5 Boolean:true null String:é𝄞 byte[]:[1, 2] "+
		"ArrayList:(Integer:1 String:x Point:at3) HashMap:{a=1} BigDecimal:1.10)")
}

func (r results) expectWindows() {
	r.t.Helper()
	r.are("sums", linesFor(10, func(n int) string { return fmt.Sprint(100*n + 45) })...)
	r.are("joined", linesFor(50, func(n int) string { return fmt.Sprintf("[%d, k%d]", n, n%7) })...)
	r.are("streams", linesFor(7, func(n int) string { return fmt.Sprintf("k%d 10", n) })...)
}

func (r results) expectBatches(count int) {
	r.t.Helper()
	r.has("batches", fmt.Sprint(count), fmt.Sprint(count+1))
	for key := range 7 {
		text, err := os.ReadFile(filepath.Join(r.folder, fmt.Sprint("count-k", key)))
		if check(r.t, err); string(text) != fmt.Sprint(count, "\n", 100*count) {
			r.t.Errorf("after %d batches of 100, k%d has the transaction and count %q", count, key, text)
		}
	}
}

const shouted = "hello!\n"

func TestTheSamplesOnStorm(t *testing.T) {
	t.Parallel()
	r := newResults(t)
	startLogged(t, stormCommand(t, sampleJar(t, "samples", "storm-2.4"), "-Dstorm.local.sleeptime=600", "org.apache.storm.LocalCluster", "samples.All", r.folder)).await(shouted)
	r.expectCore()
	r.expectWindows()
	r.expectBatches(10)
}

// jvmsUnder lists the JVMs that are in a folder, or were before it was removed.
func jvmsUnder(n *node) (pids []int) {
	return slices.DeleteFunc(n.workerPIDs(), func(pid int) bool {
		name, _ := os.ReadFile(fmt.Sprintf("/proc/%d/comm", pid))
		return string(name) != "java\n"
	})
}

func killWorkersOf(n *node, name string) {
	for _, w := range n.awaitStatus(name, allRunning).Workers {
		signalWorker(n.t, w.PID, syscall.SIGKILL)
	}
}

func TestStormJarsOnThreeNodes(t *testing.T) {
	t.Parallel()
	r := newResults(t)
	c, jar, libraries := startCluster(t, 3), sampleJar(t, "samples", "storm-2.4"), jarsFlag(t, "storm-2.8")
	n := c.nodes[1]

	n.gale("jar", libraries, jar, "samples.Core", r.folder, "2").ok()
	r.expectCore()
	n.gale("logs", "core").ok("prepared with mint and a small heap: true", "IllegalStateException: fifty")
	if workers := n.status("core").Workers; slices.ContainsFunc(workers, func(w api.Worker) bool { return w.Restarts > 0 }) {
		t.Errorf("a bolt's exception has restarted a worker: %+v", workers)
	}
	n.awaitPage("/metrics", c.token, "fanned")
	n.gale("jar", libraries, jar, "samples.Core", r.folder, "2").fails("core", "already")
	n.gale("kill", "core").ok()
	r.has("closed", "numbers", "worker")

	n.gale("jar", libraries, jar, "samples.Windows", r.folder).ok()
	r.expectWindows()
	n.gale("kill", "windows", "-w", "0").ok()
	n.gale("kill", "streams", "-w", "0").ok()

	n.gale("jar", libraries, jar, "samples.Batches$Shout", "hello", "").ok(shouted, "FAILED_REQUEST")
	n.gale("call", "shout", "again").ok("again!")
	n.gale("kill", "shout", "-w", "0").ok()
	eventually(t, func() error {
		if left := c.workerPIDs(); len(left) > 0 {
			return fmt.Errorf("the processes %v are left", left)
		}
		return nil
	})
}

func TestTridentAndStatefulBoltsOutlastKilledWorkers(t *testing.T) {
	t.Parallel()
	r := newResults(t)
	c, jar, libraries := startCluster(t, 3), sampleJar(t, "samples", "storm-2.8"), jarsFlag(t, "storm-2.8")
	n := c.nodes[0]

	n.gale("jar", libraries, jar, "samples.Batches", r.folder, "60", "2").ok()
	r.has("batches", "5")
	before := slices.Concat(jvmsUnder(c.nodes[0]), jvmsUnder(c.nodes[1]), jvmsUnder(c.nodes[2]))
	killWorkersOf(n, "batches")
	r.has("batches", "30")
	signalWorker(t, n.awaitStatus("batches", allRunning).Workers[1].PID, syscall.SIGKILL)
	r.expectBatches(60)
	eventually(t, func() error { return expectIn(n.gale("call", "count", "k3").stdout, `[["k3",6000]]`) })
	if len(before) != 2 || slices.ContainsFunc(before, func(pid int) bool { return slices.Contains(c.workerPIDs(), pid) }) {
		t.Errorf("the killed workers had the JVMs %v, and %v run now", before, c.workerPIDs())
	}
	n.gale("apply", libraries, jar, "samples.Batches", r.folder, "60", "2").ok("nchanged")
	n.gale("kill", "batches", "-w", "0").ok()

	n.gale("jar", libraries, jar, "samples.Stateful", r.folder, "700", "2").ok()
	r.has("acked", "numbers")
	killWorkersOf(n, "stateful")
	r.are("restored", linesFor(7, func(n int) string { return fmt.Sprintf("k%d 100", n) })...)
	n.gale("apply", libraries, jar, "samples.Stateful", r.folder, "700", "2").ok("nchanged")
	n.gale("apply", libraries, jar, "samples.Stateful", r.folder, "1400", "3").fails("its state was stored by 2 tasks")
	n.gale("apply", libraries, jar, "samples.Stateful", r.folder, "1400", "2").ok()
}

func TestAJarInLargeBatchesLosesNothingAndCanBeInspected(t *testing.T) {
	t.Parallel()
	r, c := newResults(t), startCluster(t, 1)
	n := c.nodes[0]
	n.gale("jar", jarsFlag(t, "storm-2.8"), sampleJar(t, "samples", "storm-2.4"), "samples.Rush", r.folder).ok()
	r.has("acked", "numbers")
	r.has("consumed", "end fresh 3 99999")

	n.gale("rejected", "rush").ok("at5000")
	r.are("resent")
	writeFile(t, filepath.Join(r.folder, "mended"), "")
	n.gale("rejected", "rush", "--resend").ok()
	r.are("resent", "Point at5000")

	const path = "/api/v1/topology/rush"
	if strings.Contains(workerLogs(n), "a tick has come") {
		t.Error("a debug line was logged unasked")
	}
	_, answer := n.request(http.MethodPost, path+"/logconfig", c.token, `{"namedLoggerLevels":{"samples":{"target_level":"LOUD"}}}`)
	expectText(t, answer, "400", "must be one of")
	n.request(http.MethodPost, path+"/logconfig", c.token, `{"namedLoggerLevels":{"samples":{"target_level":"DEBUG","reset_level":"INFO","timeout":600}}}`)
	n.awaitPage(path+"/logconfig", c.token, `"samples":{`, `"target_level":"DEBUG"`)
	awaitLogged(n, "a tick has come")
	n.awaitPage(path+"/profiling/dumpjstack/"+n.status("rush").Workers[0].Address, c.token, `mix-`, "gale.host.BoltTask.work")
	n.gale("kill", "rush").ok()
	r.has("closed", "consumer")
}

func TestAJarRunsLocallyOnTheOldestStorm(t *testing.T) {
	t.Parallel()
	r, jar, libraries := newResults(t), sampleJar(t, "samples", "storm-2.4"), jarsFlag(t, "storm-2.4")
	run := startTrialIn(t, nil, libraries, "--local-ttl=600", jar, "samples.Core", r.folder, "1")
	r.expectCore()
	run.stop(0)
	r.has("closed", "numbers", "worker")

	run = startTrialIn(t, nil, libraries, "--local-ttl=600", jar, "samples.Batches", r.folder, "10", "1")
	r.expectBatches(10)
	run.stop(0)

	runGale(t, nil, "run", libraries, "--local-ttl=2", jar, "samples.Windows$Open", r.folder).ok()
}

func TestAJarThatCannotRunGetsOneMessage(t *testing.T) {
	t.Parallel()
	c, jar, libraries := startCluster(t, 1), sampleJar(t, "samples", "storm-2.4"), jarsFlag(t, "storm-2.8")
	n, lacking := c.nodes[0], filepath.Join(t.TempDir(), "lacking.jar")
	check(t, exec.Command("jar", "cf", lacking, "-C", jar+".d", "samples/Stateful.class", "-C", jar+".d", "samples/Results.class").Run())
	class, err := os.ReadFile(filepath.Join(jar+".d", "samples/All.class"))
	check(t, err)
	class[7] = 44 + 99 // the class file's version
	later := filepath.Dir(filepath.Dir(writeFile(t, filepath.Join(t.TempDir(), "samples/All.class"), string(class))))
	check(t, exec.Command("jar", "cf", later+"/later.jar", "-C", later, "samples").Run())

	withEnv := func(env ...string) result {
		return runGale(t, append(env, "GALE_DATA_DIR="+n.dir), "jar", libraries, jar, "samples.Core")
	}
	for want, r := range map[string]result{
		"there is no java in the PATH":                     withEnv("PATH=/nowhere", "JAVA_HOME="),
		"JAVA_HOME is /nowhere, which has no bin/java":     withEnv("JAVA_HOME=/nowhere"),
		"set STORM_HOME":                                   runGale(t, []string{"STORM_HOME=", "GALE_DATA_DIR=" + n.dir}, "jar", jar, "samples.Core"),
		"samples.All needs Java 99":                        n.gale("jar", libraries, later+"/later.jar", "samples.All"),
		"the class samples.Kore is in none of the jars":    n.gale("jar", libraries, jar, "samples.Kore"),
		"the class samples.Numbers is in none of the jars": n.gale("jar", libraries, lacking, "samples.Stateful", "x", "1", "1"),
		"has no method public static void main":            n.gale("jar", libraries, jar, "samples.Results"),
		"is not a jar":                                     n.gale("jar", libraries, writeFile(t, later+"/text.jar", "words"), "samples.Core"),
		"has ended without submitting a topology":          n.gale("jar", libraries, jar, "com.sun.tools.javac.Main", "-version"),
	} {
		if said := r.fails(want); strings.Count(said, "\n") != 1 {
			t.Errorf("the message is not one line:\n%s", said)
		}
	}
	c.expectNothingRunning()
}

func TestStormsOwnCommandsWorkThroughNimbus(t *testing.T) {
	t.Parallel()
	r := newResults(t)
	n, jar, port := loneNode(t), sampleJar(t, "samples", "storm-2.4"), freePorts(t)
	nimbus := startLogged(t, galeCommand(t.Context(), t, []string{"GALE_DATA_DIR=" + n.dir}, "nimbus", jarsFlag(t, "storm-2.8"), fmt.Sprint("--bind=127.0.0.1:", port), fmt.Sprint("--drpc-bind=127.0.0.1:", port+1)))
	nimbus.await("Serving Nimbus")
	storm := func(class string, args ...string) (string, error) {
		options := fmt.Sprintf(`-Dstorm.options=nimbus.seeds=["127.0.0.1"],nimbus.thrift.port=%d,storm.nimbus.retry.times=0`, port)
		output, err := stormCommand(t, jar, append([]string{options, "-Dorg.apache.logging.log4j.level=info", class}, args...)...).CombinedOutput()
		if err != nil {
			err = fmt.Errorf("%s: %w\n%s", class, err, output)
		}
		return string(output), err
	}
	command := func(name string, args ...string) string {
		t.Helper()
		output, err := storm("org.apache.storm.command."+name, args...)
		check(t, err)
		return output
	}
	_, err := storm("samples.Stateful", r.folder, "70", "2")
	check(t, err)
	r.has("acked", "numbers")
	command("Deactivate", "stateful")
	expectText(t, command("ListTopologies"), "stateful", "INACTIVE")
	command("Activate", "stateful")
	command("Rebalance", "stateful", "-w", "0", "-n", "2", "-e", "keep=1")
	if s := n.status("stateful"); len(s.Workers) != 2 || componentOf(s, "keep").Tasks != 2 {
		t.Errorf("after the rebalance: %+v", s)
	}
	command("GetErrors", "stateful")
	command("SetLogLevel", "stateful", "-l", "com.example=DEBUG")
	n.gale("set", "stateful").ok("com.example=DEBUG")
	output, err := storm("org.apache.storm.command.UploadCredentials", "stateful", "key", "value")
	if expectText(t, output, "gale does not serve Storm's"); err == nil {
		t.Error("a call that is not served has succeeded")
	}
	if os.Getuid() == 0 {
		stranger := exec.CommandContext(t.Context(), "bash", "-c", fmt.Sprintf("cat </dev/tcp/127.0.0.1/%d", port))
		stranger.Dir, stranger.SysProcAttr = "/", &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: 65534, Gid: 65534}}
		check(t, stranger.Run())
		nimbus.await("it is from another user's process")
	}
	command("KillTopology", "stateful", "-w", "0")
	eventually(t, func() error {
		if len(n.workerPIDs()) > 0 {
			return errors.New("it still runs")
		}
		return nil
	})
}

func TestSparseWorksThroughNimbus(t *testing.T) {
	t.Parallel()
	path, project, port := pathWithPystorm(t), sparseProject(t).path("my project"), freePorts(t)
	n := loneNode(t, path)
	startLogged(t, galeCommand(t.Context(), t, []string{"GALE_DATA_DIR=" + n.dir}, "nimbus", jarsFlag(t, "storm-2.8"),
		fmt.Sprint("--bind=127.0.0.1:", port), fmt.Sprint("--drpc-bind=127.0.0.1:", port+1))).await("Serving Nimbus")
	writeFile(t, filepath.Join(project, "config.json"), fmt.Sprintf(`{"serializer": "json", "topology_specs": "topologies/", "virtualenv_specs": "virtualenvs/",
		"envs": {"prod": {"nimbus": "127.0.0.1:%d", "use_ssh_for_nimbus": false, "use_virtualenv": false, "options": {"unit": "kg"}}}}`, port))
	run := func(program string, args ...string) string {
		t.Helper()
		cmd := exec.CommandContext(t.Context(), installed(t, "python/bin/"+program), args...)
		cmd.Dir, cmd.Env = project, append(os.Environ(), "LEIN_ROOT=1")
		output, err := cmd.CombinedOutput()
		if err != nil {
			t.Fatalf("%s %q: %v\n%s", program, args, err, output)
		}
		return string(output)
	}
	check(t, os.CopyFS(filepath.Join(project, "resources"), os.DirFS(filepath.Join(project, "src"))))
	run("python3", "-m", "zipfile", "-c", "tally.jar", "resources") // as lein would
	run("sparse", "submit", "--local_jar_path", "tally.jar")
	awaitLogged(n, "total of wind is 20 * kg", "total of rain is 10 * kg")
	expectText(t, run("sparse", "list"), "tally")
	run("sparse", "kill", "--wait", "1")
	eventually(t, func() error { return expectIn(run("sparse", "list"), "No topologies found") })
}
