package integration

// This file makes the archives in testdata/released. scripts/store-release runs it in a copy of a release's source.

import (
	"database/sql"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/gofrs/flock"
)

var storeRelease = flag.String("store-release", "", "first add what this version stores to testdata/released, under this name")

// pack never replaces an archive. It leaves out logs, sockets and Go programs, which a node deletes itself once no topology runs them.
func pack(t *testing.T, dir, archive string) {
	shell(t, ".", []string{"from=" + dir, "to=" + archive}, `set -C; mkdir -p "$(dirname "$to")"
if grep -rl --include '.*.gale' under_way "$from"; then echo "a write was under way; try again"; exit 1; fi
find "$from" \( -type s -o -type f -size +5M \( -path '*/blobs/*' -o -path '*/code/*' \) \) -delete
find "$from" -path '*/code/*' -type d -empty -delete
tar -C "$from" --exclude logs --exclude __pycache__ --owner 0 --group 0 --numeric-owner --sort name -c . | xz -6 >"$to"`)
}

// crashRun returns once all the run's processes have closed its output, and so have ended.
func crashRun(t *testing.T, run *exec.Cmd) {
	check(t, run.Process.Kill())
	_ = run.Wait() // a signal is no success
}

func awaitExists(t *testing.T, path string) {
	eventually(t, func() error {
		_, err := os.Stat(path)
		return err
	})
}

// awaitSettled waits until no file bolt's marks show a write under way, since that is known by an inode, which no archive keeps.
func awaitSettled(t *testing.T, pattern string) {
	eventually(t, func() error {
		paths, _ := filepath.Glob(pattern)
		for _, path := range paths {
			if strings.Contains(string(readFile(t, path)), "under_way") {
				return fmt.Errorf("%s shows a write under way", path)
			}
		}
		return nil
	})
}

// feedTheFirst feeds a running stored topology, through a rotation of its log, and waits until all is written.
func feedTheFirst(t *testing.T, dir string) {
	feedSales(t, dir, 0, salesWritten)
	writeFile(t, filepath.Join(dir, "prices.csv"), "price,note,sku\n1,,a\n2.5,,b\n0.25,,\"c, d\"\n")
	writeFile(t, filepath.Join(dir, "prices.jsonl"), `{"sku":"a","price":1}
{"sku":"b","price":2.5}
{"sku":"torn
{"sku":"c, d","price":0.25}
`)
	feedLog(t, dir, "packed.gz", 0)
	feedLog(t, dir, "app.log", 10)
	outputs{"out/logs.jsonl": logRows(20)}.await(t, dir)
	feedLog(t, dir, "app.log", 20)
	shell(t, dir, nil, "mv app.log app.log.1")
	feedLog(t, dir, "app.log", 30)
	outputs{"out/logs.jsonl": logRows(40), "sinks/ids.jsonl": idRows(salesWritten), "out/csv-count.jsonl": countRows("csv", salesWritten)}.await(t, dir)
	awaitTable(t, dir, salesWritten)
}

// feedTheOwed has more sales commit while a file and a table are locked. It calls crash, and then unlocks them.
func feedTheOwed(t *testing.T, dir string, crash func()) {
	lock := flock.New(filepath.Join(dir, "sinks/ids.jsonl"))
	check(t, lock.Lock())
	defer lock.Close()
	db, err := sql.Open("sqlite", filepath.Join(dir, "sinks/ids.db"))
	check(t, err)
	defer db.Close()
	db.SetMaxOpenConns(1)
	_, err = db.Exec("BEGIN IMMEDIATE")
	check(t, err)
	feedSales(t, dir, salesWritten, salesOwed)
	outputs{"out/json-count.jsonl": countRows("json", salesOwed), "out/csv-count.jsonl": countRows("csv", salesOwed)}.await(t, dir)
	awaitSettled(t, filepath.Join(dir, "out/.*.gale"))
	crash()
	outputs{"sinks/ids.jsonl": idRows(salesWritten)}.expect(t, dir)
}

var beginLedger = []string{"-c", fmt.Sprint("upto=", entriesStored), "--", "2"}

func storeLocal(t *testing.T, root string) {
	dir, address := filepath.Join(root, "stored"), fmt.Sprint("127.0.0.1:", freePorts(t))
	check(t, os.Mkdir(dir, 0o700))
	env := append([]string{"GALE_TOKEN=" + strings.TrimSpace(runGale(t, nil, "token", "--new").ok())}, asStored...)
	args := []string{"run", frozen(t, "stored/topology.yaml"), "--data-dir", "data", "--bind", address}
	run := startIn(t, dir, env, args...)
	eventually(t, func() error { return runGale(t, env, "set", "--addr", address, "stored", "greeting", "hej").err })
	feedTheFirst(t, dir)
	feedTheOwed(t, dir, func() { crashRun(t, run) })
	expectRejectedBy(t, rejectedLocally(t, dir), storedRejecters...)

	// A copy of the folder writes what is owed, which gives the sinks as a later crash would have left them.
	later := t.TempDir()
	copyInto(t, dir, later)
	run = startIn(t, later, env, args...)
	writeFile(t, filepath.Join(later, "guests.txt"), "guest\n") // which shows when the run has started
	outputs{"sinks/ids.jsonl": idRows(salesOwed), "out/greeted.jsonl": {{"value": "hej"}}}.await(t, later)
	awaitTable(t, later, salesOwed)
	check(t, run.Process.Signal(syscall.SIGINT))
	check(t, run.Wait())
	copyInto(t, filepath.Join(later, "sinks"), filepath.Join(root, "written"))
	check(t, os.Rename(filepath.Join(dir, "sinks"), filepath.Join(root, "unwritten")))

	dir = filepath.Join(root, "ledger")
	check(t, os.Mkdir(dir, 0o700))
	run = startIn(t, dir, nil, append([]string{"run", ledgerProgram(t), "--data-dir", "data"}, beginLedger...)...)
	awaitExists(t, filepath.Join(dir, "out/owed"))
	awaitSettled(t, filepath.Join(dir, "out/.*.gale"))
	crashRun(t, run)
}

// storeCluster leaves the stored topology running, and the ledger killed, since its program is too large to keep.
func storeCluster(t *testing.T, root string) {
	// No later test listens at this address, where the nodes will first look for each other.
	apart := func(n *node) { n.address = fmt.Sprint("127.0.97.1:", n.port) }
	first := newNode(t)
	apart(first)
	c, dir := startTogether(t, []*node{first}), first.work("stored")
	runGale(t, append([]string{"GALE_DATA_DIR=" + first.dir}, asStored...), "submit", frozen(t, "stored/topology.yaml")).ok()
	first.gale("set", "stored", "greeting", "hej").ok()
	feedTheFirst(t, dir)

	// A recovery writes a Raft snapshot, which the nodes that join are then sent.
	check(t, first.signal(syscall.SIGTERM))
	first.crash()
	first.gale("recover").ok()
	first.start(nil)
	c.awaitWhole()
	c.grow(apart)
	c.grow(apart)
	first.gale("rebalance", "stored", "-n", "3").ok()
	first.gale(append([]string{"submit", ledgerProgram(t)}, beginLedger...)...).ok()
	awaitExists(t, filepath.Join(first.work("ledger"), "out/owed"))
	first.gale("kill", "ledger", "-w", "1").ok()
	eventually(t, func() error {
		if s := first.status("stored"); s.Transactions.Copies < 2 {
			return fmt.Errorf("the state is not yet copied: %+v", s.Transactions)
		}
		return nil
	})
	feedTheOwed(t, dir, func() {
		first.gale("backup", filepath.Join(root, "backup")).ok()
		expectRejectedBy(t, first.rejected("stored"), storedRejecters...)
		counted := time.Now().Add(3 * time.Second) // figures are that far behind at most
		for _, n := range c.nodes {
			eventually(t, func() error {
				if info, err := os.Stat(filepath.Join(n.dir, "figures.json")); err != nil || info.ModTime().Before(counted) {
					return fmt.Errorf("%s has not saved its figures", n.address)
				}
				return nil
			})
		}
		for _, n := range c.nodes {
			n.crash()
		}
	})
	writeFile(t, filepath.Join(root, "token"), c.token)
	for i, n := range c.nodes {
		if snapshots, _ := filepath.Glob(filepath.Join(n.dir, "raft/snapshots/*")); len(snapshots) == 0 {
			t.Fatalf("%s has no snapshot", n.address)
		}
		copyInto(t, n.dir, filepath.Join(root, fmt.Sprint("node", i)))
	}
}
