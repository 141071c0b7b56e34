package daemon

import (
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/gale/gale/transport"
)

func write(t *testing.T, path, text string) string {
	t.Helper()
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func expectError(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got %v, want %q", err, want)
	}
}

func TestConfigFile(t *testing.T) {
	path := filepath.Join(t.TempDir(), "node.yaml")
	got, want := DefaultConfig(), DefaultConfig()
	want.DataDir, want.Join, want.Labels = "/d", []string{"a:1", "b:2", "c:3"}, map[string]string{"zone": "a", "rack": "07"}
	want.FirstPort, want.LastPort, want.StopWorkers = 1, 2, true
	want.Capacity.CPU, want.Capacity.Memory = 150, 2048
	const text = `# a node
data-dir: /d
bind: 10.0.0.1:1
join: ["a:1", "b:2,c:3"]
label: {zone: a, rack: 07}
worker-ports: 1-2
cores: 1.5
memory: 2GiB
stop-workers: true
`
	windows := strings.ReplaceAll(text, "\n", "\r\n")
	wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(windows)
	if err != nil {
		t.Fatal(err)
	}
	for _, spelling := range []string{text, "\uFEFF" + windows, wide} {
		got = DefaultConfig()
		if err := got.ReadFile(write(t, path, spelling), func(name string) bool { return name == "bind" }); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("read %+v, %v", got, err)
		}
	}
	expectError(t, got.ReadFile(write(t, path, strings.Repeat("#\n", 1<<20)), nil), "larger than the limit")
	for text, want := range map[string]string{
		"\nbnd: a:1":               `node.yaml:2: unknown key "bnd"; did you mean "bind"?`,
		"\n\nbind: 7700":           `node.yaml:3: bind: "7700" must be HOST:PORT`,
		"worker-ports: 9-1":        "node.yaml:1: worker-ports:",
		"advertise: 0.0.0.0:7700":  "must name one machine",
		"bind: [a:1, b:2]":         "needs a plain value",
		"cores: NaN":               "number of cores",
		"memory: 4096":             "with its unit",
		"bind:":                    "needs a plain value",
		"stop-workers: maybe":      "true or false",
		"\njoin: [a":               "node.yaml:2:",
		"- bind":                   "node.yaml:1: the file must hold",
		"bind:\u00a0a:1\ncores: 1": "no-break space",
	} {
		expectError(t, new(DefaultConfig()).ReadFile(write(t, path, text), func(string) bool { return false }), want)
	}
	if err := got.ReadFile(write(t, path, "# nothing yet\n"), nil); err != nil {
		t.Errorf("an empty file: %v", err)
	}
}

func TestDataFolder(t *testing.T) {
	dir := t.TempDir()
	f, err := openFolder(dir)
	if err != nil {
		t.Fatal(err)
	}
	_, err = openFolder(dir)
	expectError(t, err, dir+" is in use")
	_, err = f.token(Config{Join: []string{"a:1"}})
	expectError(t, err, "set GALE_TOKEN")

	f.Cluster, f.Token = "c", transport.NewToken().Reveal()
	_, err = f.token(Config{Token: transport.NewToken().Reveal()})
	expectError(t, err, "not the token of the cluster")
	if err := f.save(); err != nil {
		t.Fatal(err)
	}
	f.Close()
	if info, err := os.Stat(f.path(identityFile)); err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf("the token's file is %v, %v", info, err)
	}
	_, err = openFolder(dir)
	expectError(t, err, "has lost its raft folder")

	saved, _ := os.ReadFile(f.path(identityFile))
	for _, text := range []string{`"c"`, `"checksum"`} {
		write(t, f.path(identityFile), strings.Replace(string(saved), text, `"d"`, 1))
		_, err = openFolder(dir)
		expectError(t, err, identityFile+" is damaged")
	}

	write(t, f.path(identityFile), `{"format": 2, "node": {}}`)
	_, err = openFolder(dir)
	expectError(t, err, "has format 2")
}
