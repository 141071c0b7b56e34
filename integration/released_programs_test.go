package integration

import (
	"bytes"
	"database/sql"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
)

// programRun is a copy of testdata/released/programs, and the results that one program gives there.
type programRun struct {
	t   *testing.T
	dir string
	env []string

	mu      sync.Mutex
	results []string
}

// note adds a result for each line of JSON. It leaves out this machine's name.
func (r *programRun) note(where string, lines []byte) {
	machine, err := os.Hostname()
	check(r.t, err)
	r.mu.Lock()
	defer r.mu.Unlock()
	for line := range bytes.Lines(lines) {
		text := string(jsonOf(r.t, byValue(r.t, line)))
		r.results = append(r.results, where+" "+strings.ReplaceAll(text, `host":"`+machine+`"`, `host":"MACHINE"`)+"\n")
	}
}

// run runs a topology to its end, and returns what it printed.
func (r *programRun) run(name string, args ...string) string {
	address := fmt.Sprint("127.0.0.1:", freePorts(r.t))
	return runIn(r.t, r.dir, r.env, append([]string{"run", name + ".yaml", "--data-dir", "data", "--bind", address}, args...)...)
}

func runLookups(r *programRun) {
	query := func(file, statement string) (answer []byte) {
		db, err := sql.Open("sqlite", filepath.Join(r.dir, file))
		check(r.t, err)
		defer db.Close()
		check(r.t, db.QueryRow(statement).Scan(&answer))
		return answer
	}
	query("known.db", `CREATE TABLE known (word TEXT PRIMARY KEY, n INTEGER, share REAL); INSERT INTO known VALUES ('wind', 1, 0.5), ('rain', 2, NULL); SELECT 1`)
	hook := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, request *http.Request) {
		body, _ := io.ReadAll(request.Body) // a part of one gives other results
		r.note(request.URL.Path+" "+request.Header.Get("Authorization"), body)
	}))
	defer hook.Close()
	r.env = append(r.env, "HOOK="+hook.URL)
	expectText(r.t, r.run("lookups"), "words", "5")
	r.note("counts", query("out.db", `SELECT json_group_object(word, count) FROM counts`))
	r.note("words", query("out.db", `SELECT json_group_array(word ORDER BY word) FROM words`))
}

func runRequests(r *programRun) {
	n, token := &node{t: r.t, address: fmt.Sprint("127.0.0.1:", freePorts(r.t))}, strings.TrimSpace(runGale(r.t, nil, "token", "--new").ok())
	run := startIn(r.t, r.dir, []string{"GALE_TOKEN=" + token}, "run", "requests.yaml", "--data-dir", "data", "--bind", n.address)
	client := n.client(token)
	for _, function := range []string{"shout", "python", "node"} {
		eventually(r.t, func() error {
			answer, err := client.Call(r.t.Context(), function, "the wind rose")
			if err == nil {
				r.note(function, jsonOf(r.t, answer))
			}
			return err
		})
	}
	ingested, err := client.Ingest(r.t.Context(), "requests", "in", strings.NewReader(`[{"id":1,"page":"/"},{"id":2}]`))
	check(r.t, err)
	r.note("ingested", jsonOf(r.t, ingested.Lines))
	check(r.t, run.Process.Signal(syscall.SIGINT))
	check(r.t, run.Wait())
}

// programsWithSteps has the programs that need more than a `gale run`.
var programsWithSteps = map[string]func(*programRun){
	"lookups":  runLookups,
	"requests": runRequests,
	"wiring":   func(r *programRun) { r.run("wiring", "--filter", "filter.properties") },
	"registry": func(r *programRun) {
		check(r.t, os.Symlink(built(r.t, "registry", "./testdata/released/programs/registry"), filepath.Join(r.dir, "program")))
		r.run("registry")
	},
}

// resultsOf returns a program's output, sorted, with each line after the name of where it went.
func resultsOf(t *testing.T, name string) []string {
	r := &programRun{t: t, dir: t.TempDir(), env: []string{"TOKEN=open-sesame"}}
	copyInto(t, frozen(t, "programs"), r.dir)
	if steps := programsWithSteps[name]; steps != nil {
		steps(r)
	} else {
		r.note("printed", []byte(r.run(name)))
	}
	expectRejectedBy(t, rejectedLocally(t, r.dir))
	paths, _ := filepath.Glob(filepath.Join(r.dir, "out/*.jsonl"))
	for _, path := range paths {
		r.note(filepath.Base(path), readFile(t, path))
	}
	slices.Sort(r.results)
	return r.results
}

func TestReleasedTopologyFilesGiveTheSameResults(t *testing.T) {
	t.Parallel()
	galeBinary(t)
	files, _ := filepath.Glob("testdata/released/programs/*.yaml")
	for _, file := range files {
		name := strings.TrimSuffix(filepath.Base(file), ".yaml")
		t.Run(name, func(t *testing.T) {
			got := resultsOf(t, name)
			if *storeRelease != "" {
				writeFile(t, filepath.Join("testdata/released", *storeRelease, name+".txt"), strings.Join(got, ""))
			}
			stored, _ := filepath.Glob("testdata/released/*/" + name + ".txt")
			if len(stored) == 0 {
				t.Fatal("no release has stored its results")
			}
			for _, path := range stored {
				if want := slices.Collect(strings.Lines(string(readFile(t, path)))); !slices.Equal(got, want) {
					t.Errorf("%s has %d results, and today gives %d.\nOnly there:\n%sOnly today:\n%s", path, len(want), len(got), without(want, got), without(got, want))
				}
			}
		})
	}
	t.Run("those that need a server are valid", func(t *testing.T) {
		cert, key := certificate(t, t.TempDir())
		runGale(t, []string{"CERT=" + cert, "KEY=" + key}, "check", frozen(t, "programs/checked/servers.yaml")).ok()
	})
}

func without(lines, others []string) string {
	return strings.Join(slices.DeleteFunc(slices.Clone(lines), func(line string) bool { return slices.Contains(others, line) }), "")
}

// The Go programs are tests themselves, and have their results in their source.
func TestReleasedGoProgramsGiveTheSameResults(t *testing.T) {
	t.Parallel()
	galeBinary(t)
	expectText(t, shell(t, ".", nil, "go test -count=1 -vet=off -v ./testdata/released/programs/api"), "--- PASS")
}
