package store

import (
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/cockroachdb/pebble/v2"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/control"
)

// span is some of a copy's transactions: those after one version, through another.
type span struct {
	after, through conf.Version
	// epochs tell the staged pieces that committed from the others.
	epochs []conf.Epoch
}

// pieces visits those of the span, in order. It fails if any is missing.
func (s span) pieces(r pebble.Reader, c Copy, each func(epoch conf.Epoch, entries control.Entries)) error {
	staged, found := c.prefix(spaceStaged), s.after
	err := scan(r, c.stagedAfter(s.after), c.stagedAfter(s.through), func(key, entries []byte) error {
		number, attempt := binary.BigEndian.Uint64(key[len(staged):]), binary.BigEndian.Uint64(key[len(staged)+8:])
		if (conf.Ledger{Epochs: s.epochs}).Has(attempt, number) {
			found = conf.Version{Number: number, Pieces: found.Pieces + 1}
			each(conf.Epoch{Attempt: attempt, Through: number}, entries)
		}
		return nil
	})
	if err == nil && found != s.through {
		err = fmt.Errorf("%w: it has %d of their %d pieces", ErrIncomplete, found.Pieces, s.through.Pieces)
	}
	return err
}

func (c Copy) stagedAfter(v conf.Version) []byte {
	return binary.BigEndian.AppendUint64(c.prefix(spaceStaged), v.Number+1)
}

// changelog is the pieces that a copy has found committed, and whose changes its data lacks. They stay where they were staged.
// The copy is at the end of the span, and its data at the start.
type changelog struct {
	span
	// size is about the bytes of the pieces, and since is when the first was found.
	size  uint64
	since time.Time
	// runs has the changes through the version sorted. Only reads make them.
	runs   runs
	sorted conf.Version
	// queued means that it is about to be applied.
	queued bool
}

// pieceOverhead makes many small pieces count for the work of going through them.
const pieceOverhead = 256

// changelogRecord is stored with the epochs after it, since the ledger forgets those.
type changelogRecord struct {
	Through conf.Version
	Size    uint64
}

// logOf returns a copy's changelog. Its caller holds the shard's lock.
func (d *DB) logOf(db *pebble.DB, c Copy) (*changelog, error) {
	shard := &d.shards[c.Shard]
	if log := shard.logs[c.Store]; log != nil {
		return log, nil
	}
	applied, err := versionOf(db, c)
	if err != nil {
		return nil, err
	}
	stored, err := get(db, c.prefix(spaceLog))
	if err != nil {
		return nil, err
	}
	log := &changelog{span: span{after: applied, through: applied}, sorted: applied, since: time.Now()}
	var record changelogRecord
	if n, err := binary.Decode(stored, binary.BigEndian, &record); err == nil && record.Through.Number > applied.Number {
		log.through, log.size, log.epochs = record.Through, record.Size, make([]conf.Epoch, (len(stored)-n)/16)
		_, _ = binary.Decode(stored[n:], binary.BigEndian, log.epochs) // there is room for just those that are whole
	}
	if shard.logs == nil {
		shard.logs = map[string]*changelog{}
	}
	shard.logs[c.Store] = log
	return log, nil
}

// forgetLog has a copy's changelog read again at its next use. Its caller holds the shard's lock.
func (d *DB) forgetLog(c Copy) {
	delete(d.shards[c.Shard].logs, c.Store)
	d.backlog.set(c, 0)
}

// advance adds to a copy's changelog what the ledger says has committed.
func (d *DB) advance(db *pebble.DB, c Copy, ledger conf.Ledger) (*changelog, error) {
	log, err := d.logOf(db, c)
	if err != nil {
		return nil, err
	}
	defer d.applyIfDue(c, log)
	want := ledger.Shards[c.Shard].Version
	if log.through.Number > want.Number || log.through == want {
		return log, nil
	}
	next := *log
	if next.through, next.epochs = want, slices.Clone(log.epochs); log.after == log.through {
		next.since = time.Now()
	}
	err = span{log.through, want, ledger.Epochs}.pieces(db, c, func(epoch conf.Epoch, entries control.Entries) {
		if last := len(next.epochs) - 1; last >= 0 && next.epochs[last].Attempt == epoch.Attempt {
			next.epochs = next.epochs[:last]
		}
		next.epochs, next.size = append(next.epochs, epoch), next.size+uint64(len(entries))+pieceOverhead
	})
	if err == nil {
		record, _ := binary.Append(nil, binary.BigEndian, changelogRecord{want, next.size})
		record, _ = binary.Append(record, binary.BigEndian, next.epochs)
		err = db.Set(c.prefix(spaceLog), record, pebble.NoSync)
	}
	if err == nil {
		*log = next
	}
	return log, err
}

// sortedAtOnce bounds the memory that a sort takes beside its run.
const sortedAtOnce = 64 << 20

// sortSpan returns some runs with the changes of a later span, which has about that many bytes.
func (d *DB) sortSpan(r pebble.Reader, c Copy, earlier runs, s span, size uint64) (runs, error) {
	if s.after == s.through {
		return earlier, nil
	}
	empty := partition{sampled: d.limits.tableBytes, expected: int(min(size, sortedAtOnce))}
	changes := empty
	err := s.pieces(r, c, func(_ conf.Epoch, entries control.Entries) {
		if changes.size > 0 && changes.size+len(entries) > sortedAtOnce {
			earlier, changes = earlier.with(changes.sorted()), empty
		}
		changes.add(entries)
	})
	if err != nil {
		return nil, err
	}
	return earlier.with(changes.sorted()), nil
}

// allRuns returns the whole changelog as runs. Each piece was there when it was added, so the lack of one is damage.
func (d *DB) allRuns(r pebble.Reader, c Copy, log *changelog) (runs, error) {
	var size uint64
	if len(log.runs) == 0 {
		size = log.size
	}
	all, err := d.sortSpan(r, c, log.runs, span{log.sorted, log.through, log.epochs}, size)
	if errors.Is(err, ErrIncomplete) {
		err = d.condemn(err)
	}
	return all, err
}

// view returns a copy as it is now. Its caller holds the shard's lock.
func (d *DB) view(db *pebble.DB, c Copy, log *changelog) (*view, error) {
	all, err := d.allRuns(db, c, log)
	if err != nil {
		return nil, err
	}
	log.runs, log.sorted = all.filtered(), log.through
	return newView(db, c, log.runs)
}
