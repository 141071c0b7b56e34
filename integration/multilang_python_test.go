package integration

import (
	"archive/zip"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// tinyWheel returns a folder with the package "tiny".
func tinyWheel(t *testing.T) string {
	dir := t.TempDir()
	file, err := os.Create(filepath.Join(dir, "tiny-1.0-py3-none-any.whl"))
	check(t, err)
	defer file.Close()
	archive := zip.NewWriter(file)
	for name, content := range map[string]string{
		"tiny.py":                     "print('tiny is imported')\n",
		"tiny-1.0.dist-info/METADATA": "Metadata-Version: 2.1\nName: tiny\nVersion: 1.0\n",
		"tiny-1.0.dist-info/WHEEL":    "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
		"tiny-1.0.dist-info/RECORD":   "",
	} {
		w, err := archive.Create(name)
		check(t, err)
		_, err = w.Write([]byte(content))
		check(t, err)
	}
	check(t, archive.Close())
	return dir
}

func folderWithRequirements(t *testing.T) localFolder {
	f := scriptFolder(t, `name: needy
spouts: [{id: words, className: org.apache.storm.testing.TestWordSpout}]
bolts: [{id: needy, command: [python3, needy.py], requirements: requirements.txt, parallelism: 3}]
streams: [{from: words, to: needy}]
`)
	writeFile(t, f.path("needy.py"), "import storm, tiny\nstorm.BasicBolt().run()\n")
	writeFile(t, f.path("requirements.txt"), "\uFEFFtiny==1.0\r\n")
	return f
}

func TestANodeBuildsAnEnvironmentOnce(t *testing.T) {
	t.Parallel()
	f, n := folderWithRequirements(t), loneNode(t, offlinePip(t, tinyWheel(t))...)
	n.gale("submit", f.file, "-c", "topology.workers=2").ok()
	n.gale("submit", f.file, "--name", "second").ok()
	eventually(t, func() error {
		if logs := workerLogs(n); strings.Count(logs, "tiny is imported") != 6 || strings.Count(logs, "installing its requirements") != 1 {
			return fmt.Errorf("want six children and one build:\n%s", logs)
		}
		return nil
	})
	writeFile(t, f.path("requirements.txt"), "tiny==2.0\n")
	n.gale("submit", f.file, "--name", "third").fails("build the environment for requirements.txt", "tiny==2.0")
}

func TestANodeWithNoPythonFailsTheSubmitByName(t *testing.T) {
	t.Parallel()
	f, n := folderWithRequirements(t), loneNode(t, "PATH="+t.TempDir())
	id := n.nodes()[0].ID
	n.gale("submit", f.file).fails(`"needy" cannot open on node `+id, "requirements.txt needs Python", "python3 is not installed")
	n.gale("submit", "../examples/python/topology.yaml").fails("on node "+id, "python3 is not installed")
}

// sparseProject copies the streamparse project in testdata, and returns its topology.
func sparseProject(t *testing.T) localFolder {
	galeBinary(t)
	f := newLocalFolder(t, "")
	check(t, os.CopyFS(f.path("my project"), os.DirFS("testdata/streamparse")))
	f.file = f.path("my project/topologies/tally.py")
	return f
}

var sparseTotals = []string{"total of wind is 20 * ${unit}, 1e-07 [0.5, 9007199254740993] 😀", "total of rain is 10 *"}

func TestAStreamparseProjectRunsLocallyInItsOwnEnvironment(t *testing.T) {
	t.Parallel()
	f := sparseProject(t)
	f.env = append(f.env, offlinePip(t, installed(t, "wheels"))...)
	f.gale("check").fails("several envs (laptop, prod); choose one with --environment")
	r := f.gale("check", "--environment", "prod", "--json")
	r.ok(`"tally"`)
	expectText(t, r.stderr, "virtualenvs/tally.txt, once")

	await, interrupt := f.watch("--environment", "prod")
	for _, total := range sparseTotals {
		await(total)
	}
	if output := interrupt(); strings.Contains(strings.ToLower(output), "installing") {
		t.Errorf("the environment was built again:\n%s", output)
	}

	writeFile(t, f.path("my project/src/bolts/totals.py"), "import no_such_module\n")
	f.gale("run", "--environment", "prod").fails("cannot load", "No module named 'no_such_module'")
}

func TestAStreamparseProjectRunsOnACluster(t *testing.T) {
	t.Parallel()
	f, n := sparseProject(t), loneNode(t, pathWithPystorm(t))
	runGale(t, []string{pathWithPystorm(t), "GALE_DATA_DIR=" + n.dir}, "submit", f.file, "--environment", "laptop").ok("tally is active")
	awaitLogged(n, sparseTotals...)
	if status := awaitAcked(n, "tally", "words", 30); componentOf(status, "totals").Tasks != 3 {
		t.Errorf("the status is %+v", status)
	}
	if uploaded, _ := filepath.Glob(filepath.Join(n.dir, "*", "*", "virtualenvs")); len(uploaded) != 1 {
		t.Errorf("the project is in %q", uploaded)
	} else if _, err := os.Stat(filepath.Join(uploaded[0], "..", "config.json")); err == nil {
		t.Error("config.json was uploaded, with its password")
	}
}
