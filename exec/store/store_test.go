package store_test

import (
	"bytes"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/control"
	"github.com/gale/gale/exec/store"
)

var theCopy = store.Copy{Store: "abc", Shard: 3}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t *testing.T, dir string) *store.DB {
	db := store.New(dir, true)
	t.Cleanup(func() { check(t, db.Close()) })
	return db
}

// stage takes keys and values in turn. An empty value deletes.
func stage(t *testing.T, db *store.DB, attempt, number uint64, pairs ...string) {
	var entries control.Entries
	for i := 0; i < len(pairs); i += 2 {
		entries = entries.With([]byte(pairs[i]), append([]byte(nil), pairs[i+1]...))
	}
	check(t, db.Stage(theCopy.Store, control.Stage{Attempt: attempt, Number: number, Changes: map[int]control.Entries{theCopy.Shard: entries}}))
}

func committed(ledger conf.Ledger, attempt, number uint64) conf.Ledger {
	ledger, _ = ledger.Committed(conf.Commit{Attempt: attempt, Number: number, Receipt: conf.Receipt{theCopy.Shard: {Nodes: []string{"node"}, Pieces: 1}}})
	return ledger
}

func wantAll(t *testing.T, db *store.DB, ledger conf.Ledger, wanted string) {
	t.Helper()
	answer, _, err := db.Read(theCopy.Store, ledger, control.Query{Shard: theCopy.Shard, Spans: control.Entries{}.With([]byte{}, []byte{0xff})})
	check(t, err)
	got := ""
	for key, value := range answer.Entries.All() {
		got += fmt.Sprintf("%s=%s ", key, value)
	}
	if got != wanted {
		t.Errorf("got %q, want %q", got, wanted)
	}
}

func TestOnlyWhatCommittedIsAppliedHoweverLate(t *testing.T) {
	dir := t.TempDir()
	db := store.New(dir, true)
	stage(t, db, 1, 1, "a", "1", "b", "1")
	stage(t, db, 1, 2, "c", "rolled back")
	stage(t, db, 1, 3, "d", "rolled back")
	stage(t, db, 2, 2, "a", "2", "b", "")
	stage(t, db, 2, 2, "a", "2", "b", "")
	stage(t, db, 2, 4, "a", "4")
	stage(t, db, 2, 5, "a", "not yet")
	check(t, db.Close())
	ledger := committed(committed(committed(conf.Ledger{}, 1, 1), 2, 2), 2, 4)
	db = open(t, dir)
	wantAll(t, db, ledger, "a=4 ")
	wantAll(t, db, committed(ledger, 2, 5), "a=not yet ")
}

func TestAPartOfATransactionIsNotTakenForTheWhole(t *testing.T) {
	db, one := open(t, t.TempDir()), conf.Receipt{}
	one.Sign(theCopy.Shard, "node")
	ledger, err := conf.Ledger{}.Committed(conf.Commit{Attempt: 1, Number: 1, Receipt: one.Merged(one)})
	check(t, err)
	stage(t, db, 1, 1, "a", "1")
	stage(t, db, 1, 1, "a", "1")
	if _, err := db.Advance(theCopy, ledger); !errors.Is(err, store.ErrIncomplete) {
		t.Errorf("with one piece of two: %v", err)
	}
	second := map[int]control.Entries{theCopy.Shard: control.Entries{}.With([]byte("b"), []byte("2"))}
	check(t, db.Stage(theCopy.Store, control.Stage{Attempt: 1, Number: 1, Piece: 1, Changes: second}))
	wantAll(t, db, ledger, "a=1 b=2 ")
}

func TestACopyThatMissedACommitIsNotReadUntilItIsFetched(t *testing.T) {
	holder, joiner := open(t, t.TempDir()), open(t, t.TempDir())
	stage(t, holder, 1, 1, "a", "1")
	for _, db := range []*store.DB{holder, joiner} {
		stage(t, db, 1, 2, "b", "2")
		stage(t, db, 1, 3, "c", "3")
	}
	ledger := committed(committed(conf.Ledger{}, 1, 1), 1, 2)
	if _, err := joiner.Advance(theCopy, ledger); !errors.Is(err, store.ErrIncomplete) {
		t.Fatalf("got %v", err)
	}
	var export bytes.Buffer
	check(t, holder.Export(theCopy, ledger, &export))
	if _, err := joiner.Import(theCopy, bytes.NewReader(export.Bytes()[:export.Len()-1])); err == nil {
		t.Error("a cut export was taken")
	}
	if _, err := joiner.Advance(theCopy, ledger); !errors.Is(err, store.ErrIncomplete) {
		t.Fatalf("after a cut export, got %v", err)
	}
	_, err := joiner.Import(theCopy, &export)
	check(t, err)
	wantAll(t, joiner, committed(ledger, 1, 3), "a=1 b=2 c=3 ")
	check(t, joiner.Drop(theCopy))
	if copies, err := joiner.Copies(); err != nil || len(copies) > 0 {
		t.Errorf("%v are left: %v", copies, err)
	}
}

func TestASweepFreesWhatHasExpiredOrWasDropped(t *testing.T) {
	db, now := open(t, t.TempDir()), time.UnixMilli(100)
	key := func(slot uint32, name string) string { return string(control.AppendSlot(nil, slot)) + name }
	value := func(expiry int64) string { return string(control.AppendExpiry(nil, expiry)) }
	stage(t, db, 1, 1, key(0, "own"), value(0), key(1, "dropped"), value(0), key(2, "old"), value(99), key(2, "young"), value(101), key(4, "newer"), value(0))
	ledger := committed(conf.Ledger{LastSlot: 3, Slots: []conf.Slot{{ID: 2, State: conf.State{Expiry: time.Second}}}}, 1, 1)
	_, err := db.Advance(theCopy, ledger)
	check(t, err)
	check(t, db.Sweep(theCopy, ledger, now))
	wantAll(t, db, ledger, key(0, "own=")+value(0)+" "+key(2, "young=")+value(101)+" "+key(4, "newer=")+value(0)+" ")
}

func TestASweepFreesWhatIsNoLongerOwed(t *testing.T) {
	db := open(t, t.TempDir())
	key := func(component, kind, number string) string {
		return "\x00\x00\x00\x00\x04" + component + kind + "\x00\x00\x00\x00\x00\x00\x00" + number
	}
	later, watermark, owed := key("gone", "o", "\x02"), key("gone", "w", "\x01"), key("sink", "o", "\x01")
	stage(t, db, 1, 1, key("gone", "o", "\x01"), "x", key("gone", "q", "\x01"), "x", later, "x", watermark, "x", owed, "x")
	ledger := committed(conf.Ledger{}, 1, 1)
	ledger.Owing = []string{"sink"}
	_, err := db.Advance(theCopy, ledger)
	check(t, err)
	check(t, db.Sweep(theCopy, ledger, time.Now()))
	wantAll(t, db, ledger, later+"=x "+watermark+"=x "+owed+"=x ")
}
