package integration

import (
	"errors"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/gale/gale/node/api"
)

func TestASwapToAStreamparseSpoutThatCannotStartLeavesTheOldVersion(t *testing.T) {
	t.Parallel()
	f, n := sparseProject(t), loneNode(t, pathWithPystorm(t))
	env := []string{pathWithPystorm(t), "GALE_DATA_DIR=" + n.dir}
	runGale(t, env, "submit", f.file, "--environment", "laptop").ok()
	old := awaitAcked(n, "tally", "words", 30)
	writeFile(t, f.path("my project/src/spouts/words.py"), `from streamparse import Spout
class Words(Spout):
    outputs = ("word",)
    def initialize(self, conf, context):
        raise RuntimeError("the queue refused the login")
`)
	runGale(t, env, "swap", "tally", f.file, "--environment", "laptop").fails("did not start", "the queue refused the login")
	if now := awaitAcked(n, "tally", "words", 30); now.Run != old.Run {
		t.Errorf("the run was %s, and is %s", old.Run, now.Run)
	}
	if logs := workerLogs(n); strings.Contains(logs, "invalid command") {
		t.Errorf("the ping shows in the log:\n%s", logs)
	}
}

func TestASecretOfSeveralLinesShowsNowhere(t *testing.T) {
	t.Parallel()
	f, n := scriptFolder(t, `name: careless
config: {key: "${ENV-KEY}"}
spouts: [{id: words, className: org.apache.storm.testing.TestWordSpout}]
bolts: [{id: careless, command: [python3, careless.py]}]
streams: [{from: words, to: careless}]
`), loneNode(t)
	writeFile(t, f.path("careless.py"), `import json, storm
class Careless(storm.BasicBolt):
    def initialize(self, conf, context):
        print(conf, json.dumps(conf), conf["key"], "printed")
        storm.rpcMetrics("key", conf["key"])
        storm.reportError("refused: " + conf["key"])
Careless().run()
`)
	key := "KEY=it's a \"hush\" é\n" + strings.Repeat("hush", 50) + "\n"
	runGale(t, []string{key, "GALE_DATA_DIR=" + n.dir}, "submit", f.file).ok()
	n.awaitStatus("careless", func(s api.Status) error {
		if componentOf(s, "careless").Acked == 0 {
			return errors.New("the bolt has acked nothing")
		}
		return nil
	})
	awaitLogged(n, "printed")
	status := n.gale("status", "careless", "--json")
	status.ok("refused: ${ENV-KEY}", "key=")
	if shown := status.stdout + workerLogs(n); strings.Contains(shown, "hush") {
		t.Errorf("the secret is in:\n%s", shown)
	}
}

func TestASecretStaysConcealedAfterItsRunHasEnded(t *testing.T) {
	t.Parallel()
	f, n := scriptFolder(t, `name: teller
config: {key: "${ENV-KEY}", topology.max.attempts: 1}
spouts: [{id: lines, type: file, with: {paths: ["${ENV-DIR}/in.txt"]}}]
bolts: [{id: teller, command: [python3, teller.py], outputs: [told]}, {id: print, type: print}]
streams: [{from: lines, to: teller}, {from: teller, to: print}]
`), loneNode(t)
	writeFile(t, f.path("teller.py"), `import storm
class Teller(storm.BasicBolt):
    def initialize(self, conf, context):
        self.key = conf["key"]
    def process(self, tup):
        if tup.values[0] == "bad":
            raise ValueError("refused " + self.key)
        storm.emit([self.key])
Teller().run()
`)
	f.env = append(f.env, "KEY=hush-old", "GALE_DATA_DIR="+n.dir)
	writeFile(t, f.path("in.txt"), "good\n")
	f.gale("submit").ok()
	awaitLogged(n, "hush-old")
	runGale(t, append(f.env, "KEY=hush-new"), "swap", "teller", f.file).ok()
	n.gale("logs", "teller").ok(`{"told":"${ENV-KEY}"}`)
	n.gale("token", "--rotate").ok()
	n.gale("kill", "teller").ok()
	n.gale("logs", "teller").ok(`{"told":"${ENV-KEY}"}`)

	writeFile(t, f.path("in.txt"), "bad\n")
	f.gale("run", "--data-dir", f.path("data")).fails("rejected every tuple", "refused ${ENV-KEY}")
	expectText(t, strings.Join(rejectedIn(t, f.path("data")), "\n"), "refused ${ENV-KEY}")
}

func TestMistakenArgumentsAreNamedAndHarmNothing(t *testing.T) {
	t.Parallel()
	n, pipe := loneNode(t), filepath.Join(t.TempDir(), "pipe")
	check(t, syscall.Mkfifo(pipe, 0o600))
	n.gale("backup", pipe).fails(pipe + " is not a regular file")
	n.gale("backup", pipe+"s/file").fails("pipes/file: no such file")
	n.gale("drain", "").fails("name is empty")
}
