package store_test

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/control"
	"github.com/gale/gale/exec/store"
)

const modelKeys, modelCommits = 60, 18

// model is what a copy must hold after each commit of a seeded run.
type model struct {
	random *rand.Rand
	ledger conf.Ledger
	values map[string]string
}

func newModel(seed uint64) *model {
	return &model{random: rand.New(rand.NewPCG(seed, 0)), values: map[string]string{}}
}

// commit returns what must have been staged for it.
func (m *model) commit() control.Stage {
	var entries control.Entries
	for range 12 {
		key, value := fmt.Sprint("key", m.random.IntN(modelKeys)), strings.Repeat(fmt.Sprint(m.random.Uint64()), 15)
		if m.random.IntN(25) == 0 {
			entries = entries.WithRangeDeleted([]byte(key[:4]), []byte(key+"5"))
			maps.DeleteFunc(m.values, func(k, _ string) bool { return k >= key[:4] && k < key+"5" })
		} else if m.random.IntN(5) == 0 {
			entries = entries.With([]byte(key), nil)
			delete(m.values, key)
		} else {
			entries, m.values[key] = entries.With([]byte(key), []byte(value)), value
		}
	}
	m.ledger = committed(m.ledger, 1, m.ledger.Number+1)
	return control.Stage{Attempt: 1, Number: m.ledger.Number, Changes: map[int]control.Entries{theCopy.Shard: entries}}
}

func (m *model) compare(t *testing.T, how string, blocks ...control.Entries) {
	got := map[string]string{}
	for _, block := range blocks {
		for key, value := range block.All() {
			got[string(key)] = string(value)
		}
	}
	if !maps.Equal(got, m.values) {
		t.Fatalf("after commit %d, %s gives %d keys that are not the model's %d", m.ledger.Number, how, len(got), len(m.values))
	}
}

// read fails the test for a wrong answer, and returns an error.
func (m *model) read(t *testing.T, db *store.DB) error {
	var each control.Entries
	for i := range modelKeys {
		each = each.With(fmt.Append(nil, "key", i), nil)
	}
	for how, spans := range map[string]control.Entries{"each key": each, "two ranges": control.Entries{}.With([]byte("a"), []byte("key3")).With([]byte("key3"), []byte("z"))} {
		answer, _, err := db.Read(theCopy.Store, m.ledger, control.Query{Shard: theCopy.Shard, Spans: spans})
		if err != nil {
			return err
		}
		m.compare(t, how, answer.Entries)
	}
	return nil
}

func (m *model) export(t *testing.T, db *store.DB) error {
	var exported bytes.Buffer
	if err := db.Export(theCopy, m.ledger, &exported); err != nil {
		return err
	}
	var blocks []control.Entries
	v, err := store.ReadExport(&exported, func(block control.Entries) error { blocks = append(blocks, block); return nil })
	if err != nil || v != m.ledger.Shards[theCopy.Shard].Version {
		t.Fatalf("the export of commit %d has version %v: %v", m.ledger.Number, v, err)
	}
	m.compare(t, "an export", blocks...)
	return nil
}

// faults fails a few of one kind of operation, at random.
func faults(kind errorfs.OpKind, seed uint64, odds int) errorfs.InjectorFunc {
	var mu sync.Mutex
	random, left := rand.New(rand.NewPCG(seed, 1)), 12
	return func(op errorfs.Op) error {
		mu.Lock()
		defer mu.Unlock()
		if op.Kind != kind || left == 0 || random.IntN(odds) > 0 {
			return nil
		}
		left--
		fmt.Println("injected")
		return &os.PathError{Op: "inject", Path: op.Path, Err: syscall.EIO}
	}
}

// runWithFaults is a process of its own, since Pebble ends one whose log or manifest cannot be written.
func runWithFaults(t *testing.T, dir string, files vfs.FS, seed uint64) {
	db, m := store.NewSmall(dir, files), newModel(seed)
	retry := func(call func() error) {
		for err, tries := call(), 0; err != nil; err, tries = call(), tries+1 {
			if errors.Is(err, store.ErrDamaged) || errors.Is(err, store.ErrIncomplete) || tries > 100 {
				t.Fatalf("an I/O error became: %v", err)
			}
		}
	}
	for number := 1; number <= modelCommits; number++ {
		stage := m.commit()
		retry(func() error { return db.Stage(theCopy.Store, stage) })
		fmt.Println("staged")
		retry(func() error { return m.read(t, db) })
		retry(func() error { return m.export(t, db) })
		retry(func() error {
			copies, err := db.Copies()
			if err == nil && !copies[theCopy] {
				t.Fatal("the copy is not listed")
			}
			return err
		})
		if number%9 == 0 {
			if err := db.Close(); err != nil {
				t.Log(err)
			}
			db = store.NewSmall(dir, files)
		}
	}
}

// endedByPebble matches the ways in which a process may end for an error in Pebble's log or manifest.
// An Open that fails late also leaves Pebble's collector of statistics running on a closed cache.
var endedByPebble = regexp.MustCompile(`cannot write the state in .*input/output error|panic: (.*input/output error|\(\*fs.PathError\))|\(\*DB\)\.collectTableStats`)

func TestAnIOErrorGivesNoWrongAnswerAndLosesNoCommit(t *testing.T) {
	if testing.Short() {
		t.Skip("it takes seconds")
	}
	const variable = "GALE_TEST_FAULTS"
	var kind errorfs.OpKind
	var seed uint64
	var odds int
	var dir string
	if _, err := fmt.Sscanf(os.Getenv(variable), "%d %d %d %q", &kind, &seed, &odds, &dir); err == nil {
		runWithFaults(t, dir, errorfs.Wrap(vfs.Default, faults(kind, seed, odds)), seed)
		return
	}
	reached := map[errorfs.OpKind]bool{}
	for kind := errorfs.OpCreate; kind <= errorfs.OpFileFlush; kind++ {
		for seed, odds := range []int{2, 8, 40} {
			dir := t.TempDir()
			child := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$", "-test.timeout=1m")
			child.Env = append(os.Environ(), fmt.Sprintf("%s=%d %d %d %q", variable, kind, seed, odds, dir), "GORACE=atexit_sleep_ms=0")
			output, err := child.CombinedOutput()
			said := string(output)
			if err != nil && !endedByPebble.MatchString(said) {
				t.Errorf("operation %d, seed %d: %v\n%s", kind, seed, err, said)
				continue
			}
			m, db := newModel(uint64(seed)), store.NewSmall(dir, vfs.Default)
			for range strings.Count(said, "staged\n") {
				m.commit()
			}
			if err := errors.Join(m.read(t, db), db.Close()); err != nil {
				t.Errorf("operation %d, seed %d, once the disk is well: %v", kind, seed, err)
			}
			if !strings.Contains(said, "injected\n") {
				break
			}
			reached[kind] = true
		}
	}
	for _, kind := range []errorfs.OpKind{errorfs.OpCreate, errorfs.OpOpen, errorfs.OpList, errorfs.OpFileRead, errorfs.OpFileReadAt, errorfs.OpFileWrite, errorfs.OpFileSyncData} {
		if !reached[kind] {
			t.Errorf("operation %d never failed", kind)
		}
	}
}

func TestFlushesThatFailAreReportedUntilTheyWork(t *testing.T) {
	full := &errorfs.Toggle{Injector: errorfs.InjectorFunc(func(op errorfs.Op) error {
		if op.Kind == errorfs.OpCreate && strings.HasSuffix(op.Path, ".sst") {
			return syscall.ENOSPC
		}
		return nil
	})}
	db, m := store.NewSmall(t.TempDir(), errorfs.Wrap(vfs.Default, full)), newModel(1)
	full.On()
	var stage control.Stage
	var err error
	for err == nil {
		stage = m.commit()
		err = db.Stage(theCopy.Store, stage)
	}
	if !errors.Is(err, syscall.ENOSPC) {
		t.Fatal(err)
	}
	full.Off()
	for db.Stage(theCopy.Store, stage) != nil {
	}
	check(t, m.read(t, db))
	if err := db.Close(); !errors.Is(err, syscall.ENOSPC) {
		check(t, err)
	}
}

// Pebble stops all writes at 40 tables that overlap, which these commits would pass if compactions stopped.
func TestCompactionsKeepUpWithCommits(t *testing.T) {
	dir, m := t.TempDir(), newModel(1)
	db := store.NewSmall(dir, vfs.NewMem())
	for range 1000 {
		check(t, db.Stage(theCopy.Store, m.commit()))
		_, err := db.Advance(theCopy, m.ledger)
		check(t, err)
	}
	check(t, errors.Join(m.read(t, db), db.Close()))
}

func TestARetainedVersionIsExportedWhileCommitsGoOn(t *testing.T) {
	db, m := open(t, t.TempDir()), newModel(1)
	var versions []*model
	release := db.Retain()
	for number := 1; number <= 10; number++ {
		check(t, db.Stage(theCopy.Store, m.commit()))
		versions = append(versions, &model{ledger: m.ledger, values: maps.Clone(m.values)})
		if number%3 != 2 && number != 6 { // so that some advances pass over versions
			check(t, m.read(t, db))
		}
	}
	for _, version := range versions {
		check(t, version.export(t, db))
	}
	release()
	check(t, m.export(t, db))
}
