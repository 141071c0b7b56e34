package store_test

import (
	"bytes"
	"errors"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/control"
	"github.com/gale/gale/exec/store"
)

func TestChangesOfAnyKeysAreReadInOrder(t *testing.T) {
	for seed := range uint64(6) {
		random, ledger, want := rand.New(rand.NewPCG(seed, 0)), conf.Ledger{}, map[string]string{}
		db := store.NewSmall(t.TempDir(), vfs.NewMem())
		anyKey := func() []byte {
			key := make([]byte, 1+random.IntN(1+int(seed)*5))
			for range 3 {
				key[random.IntN(len(key))] = byte(random.IntN(3) * 120)
			}
			return key
		}
		for number := uint64(1); number <= 40; number++ {
			var changes control.Entries
			for range random.IntN(1000) + 1 {
				key, to := anyKey(), anyKey()
				switch dice := random.IntN(500); {
				case dice == 0 && bytes.Compare(key, to) < 0:
					changes = changes.WithRangeDeleted(key, to)
					maps.DeleteFunc(want, func(k, _ string) bool { return k >= string(key) && k < string(to) })
				case dice < 100:
					changes = changes.With(key, nil)
					delete(want, string(key))
				default:
					changes, want[string(key)] = changes.With(key, to[1:]), string(to[1:])
				}
			}
			check(t, db.Stage(theCopy.Store, control.Stage{Attempt: 1, Number: number, Changes: map[int]control.Entries{theCopy.Shard: changes}}))
			ledger = committed(ledger, 1, number)
			if _, err := db.Advance(theCopy, ledger); err != nil || random.IntN(3) > 0 {
				check(t, err)
				continue
			}
			var wanted control.Entries
			for _, key := range slices.Sorted(maps.Keys(want)) {
				wanted = wanted.With([]byte(key), []byte(want[key]))
			}
			got, _, err := db.Read(theCopy.Store, ledger, control.Query{Shard: theCopy.Shard, Spans: control.Entries{}.With([]byte{}, []byte{0xff})})
			if check(t, err); !bytes.Equal(got.Entries, wanted) {
				t.Fatalf("seed %d, commit %d: got %d bytes, which are not the %d wanted", seed, number, len(got.Entries), len(wanted))
			}
		}
		check(t, db.Close())
	}
}

func TestAChangelogOutlastsTheLedgersMemoryOfItsAttempts(t *testing.T) {
	dir := t.TempDir()
	db := store.New(dir, true)
	stage(t, db, 1, 1, "a", "1")
	stage(t, db, 1, 2, "b", "rolled back")
	stage(t, db, 2, 2, "c", "2")
	ledger := committed(committed(conf.Ledger{}, 1, 1), 2, 2)
	_, err := db.Advance(theCopy, ledger)
	check(t, errors.Join(err, db.Close()))
	for n := uint64(3); n < 200; n++ {
		ledger, err = ledger.Committed(conf.Commit{Attempt: n, Number: n})
		check(t, err)
	}
	wantAll(t, open(t, dir), ledger, "a=1 c=2 ")
}

// linkingInTurn keeps Link apart from CrashClone, with which MemFS would deadlock.
type linkingInTurn struct {
	vfs.FS
	turn chan int
}

func (l linkingInTurn) Link(from, to string) error {
	staged := <-l.turn
	defer func() { l.turn <- staged }()
	return l.FS.Link(from, to)
}

// The power is cut before operations picked at random, which leaves what was synced and some of the rest.
func TestAPowerCutLosesNoCommit(t *testing.T) {
	type cut struct {
		files *vfs.MemFS
		// staged is how many transactions had been, any of which may have committed.
		staged int
	}
	for seed := range uint64(4) {
		disk, random, dir := vfs.NewCrashableMem(), rand.New(rand.NewPCG(seed, 2)), t.TempDir()
		turn, cuts := make(chan int, 1), []cut(nil)
		turn <- 0
		db, m := store.NewSmall(dir, errorfs.Wrap(linkingInTurn{disk, turn}, errorfs.InjectorFunc(func(op errorfs.Op) error {
			staged := <-turn
			if op.Kind.ReadOrWrite() == errorfs.OpIsWrite && staged > 0 && random.IntN(12) == 0 {
				cuts = append(cuts, cut{disk.CrashClone(vfs.CrashCloneCfg{UnsyncedDataPercent: random.IntN(3) * 50, RNG: random}), staged})
			}
			turn <- staged
			return nil
		}))), newModel(seed)
		for range 60 {
			check(t, db.Stage(theCopy.Store, m.commit()))
			turn <- <-turn + 1
			if _, err := db.Advance(theCopy, m.ledger); err != nil || seed%2 == 0 {
				check(t, errors.Join(err, m.read(t, db)))
			}
		}
		check(t, db.Close())
		for _, c := range cuts {
			db, m := store.NewSmall(dir, c.files), newModel(seed)
			for range c.staged {
				m.commit()
			}
			check(t, errors.Join(m.read(t, db), m.export(t, db), db.Close()))
		}
		if len(cuts) < 10 {
			t.Errorf("seed %d: the power was cut only %d times", seed, len(cuts))
		}
	}
}
