// Package rejected keeps each topology's rejected tuples as state: in a shard, with the copies and the repair that any shard has.
package rejected

import (
	"bufio"
	"cmp"
	"context"
	"fmt"
	"iter"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/gale/gale/consensus/fsm"
	"github.com/gale/gale/exec/control"
	"github.com/gale/gale/exec/rejects"
	"github.com/gale/gale/exec/store"
	"github.com/gale/gale/node/internal/shards"
)

// idsAtOnce bounds the tuples that one write removes.
const idsAtOnce = 10_000

// Store is the way to the rejected tuples of every topology, from one node.
type Store struct {
	shards *shards.Manager
	writer *shards.Writer[edit]

	// journals is the folder in which an earlier gale kept them. migrating is held while it is read.
	journals  string
	migrating sync.Mutex
	// migrated holds the nodes that are known to have no journal left.
	migrated sync.Map
}

// Open starts to serve other nodes.
func Open(m *shards.Manager, journals string) *Store {
	s := &Store{shards: m, journals: journals}
	s.writer = shards.NewWriter(m, "edit-rejected", func(ctx context.Context, state *fsm.State, part fsm.Part, edits []edit) (shards.Batch, error) {
		return plan(s.reader(ctx, part.Store), momentsOf(state, part.Name, time.Now()), edits)
	})
	migrateCall.Handle(m.Network, s.migrateHere)
	return s
}

// reader finds the holders anew for each query, since they may change during a long listing.
func (s *Store) reader(ctx context.Context, id string) reader {
	return func(q control.Query) (control.Answer, error) {
		state, _ := s.shards.Log.Watch()
		part, kept := state.Part(id)
		if !kept {
			return control.Answer{}, fsm.ErrReplaced
		}
		answers, err := s.shards.ReadPart(ctx, state, part, []control.Query{q})
		if err != nil {
			return control.Answer{}, fmt.Errorf("the rejected tuples cannot be read (`gale rejected %s --discard` would give them up): %w", part.Name, err)
		}
		return answers[0], nil
	}
}

func (s *Store) write(ctx context.Context, kept fsm.Kept, e edit) error {
	return s.writer.Write(ctx, kept, kept.Rejections().Store, e)
}

// Add returns once the tuples are on the disks of the shard's copies. One that is stored, or has lately been removed, is passed over.
func (s *Store) Add(ctx context.Context, kept fsm.Kept, tuples []rejects.Record, limit int) error {
	all, err := encode(tuples)
	if err != nil {
		return err
	}
	return s.write(ctx, kept, edit{Add: all, Limit: limit})
}

// Restore is Add with no limit, for any number of tuples.
func (s *Store) Restore(ctx context.Context, kept fsm.Kept, tuples []rejects.Record) error {
	for chunk, rest := rejects.NextChunk(tuples); len(chunk) > 0; chunk, rest = rejects.NextChunk(rest) {
		if err := s.Add(ctx, kept, chunk, 0); err != nil {
			return err
		}
	}
	return nil
}

func (s *Store) writeIDs(ctx context.Context, kept fsm.Kept, ids []string, as func([]string) edit) error {
	for some := range slices.Chunk(ids, idsAtOnce) {
		if err := s.write(ctx, kept, as(some)); err != nil {
			return err
		}
	}
	return nil
}

// Discard deletes tuples for good: no rewind brings them back.
func (s *Store) Discard(ctx context.Context, kept fsm.Kept, ids []string) error {
	return s.writeIDs(ctx, kept, ids, func(ids []string) edit { return edit{Discard: ids} })
}

// NoteResent removes tuples, until a rewind takes back what they did.
func (s *Store) NoteResent(ctx context.Context, kept fsm.Kept, ids []string) error {
	return s.writeIDs(ctx, kept, ids, func(ids []string) edit { return edit{Resent: ids} })
}

// NoteRejectedAgain says that some resent tuples have been stored anew, so that a rewind keeps the old or the new and not both.
func (s *Store) NoteRejectedAgain(ctx context.Context, kept fsm.Kept, ids []string) error {
	return s.writeIDs(ctx, kept, ids, func(ids []string) edit { return edit{RejectedAgain: ids} })
}

// RaiseLimit lets a store, until LowerLimit, take all its tuples once more and its limit of new ones.
func (s *Store) RaiseLimit(ctx context.Context, kept fsm.Kept) error {
	return s.write(ctx, kept, edit{RaiseLimit: true})
}

// LowerLimit reverses RaiseLimit.
func (s *Store) LowerLimit(ctx context.Context, kept fsm.Kept) error {
	return s.write(ctx, kept, edit{LowerLimit: true})
}

// List summarises the tuples that were stored at some moment, oldest first.
func (s *Store) List(ctx context.Context, at fsm.Rejections) ([]rejects.Summary, error) {
	return s.reader(ctx, at.Store).list(at)
}

func (read reader) list(at fsm.Rejections) (stored []rejects.Summary, _ error) {
	err := read.eachEntry(func(e *entry) {
		if e.storedAt(at) {
			stored = append(stored, e.Summary)
		}
	})
	slices.SortFunc(stored, oldestFirst)
	return stored, err
}

func oldestFirst(a, b rejects.Summary) int {
	return cmp.Or(a.Time.Compare(b.Time), cmp.Compare(a.ID, b.ID))
}

// Read yields the records of listed tuples in their order, a page at a time. It leaves out those that have been removed since.
func (s *Store) Read(ctx context.Context, at fsm.Rejections, listed []rejects.Summary) iter.Seq2[[]rejects.Record, error] {
	return func(yield func([]rejects.Record, error) bool) {
		for page, rest := rejects.NextPage(listed); len(page) > 0; page, rest = rejects.NextPage(rest) {
			state, _ := s.shards.Log.Watch()
			part, _ := state.Part(at.Store)
			if tuples, err := s.reader(ctx, at.Store).records(page, state.Kept[part.Name].Rejections()); !yield(tuples, err) || err != nil {
				return
			}
		}
	}
}

func (read reader) records(listed []rejects.Summary, at fsm.Rejections) ([]rejects.Record, error) {
	var keys control.Entries
	for _, s := range listed {
		keys = keys.With(entryKey(s.ID), nil)
		for chunk := 0; chunk*chunkSize < s.Size; chunk++ {
			keys = keys.With(chunkKey(s.ID, chunk), nil)
		}
	}
	answer, err := read(control.Query{Shard: shard, Spans: keys})
	if err != nil {
		return nil, err
	}
	found := gathering{at: at, records: records{}}
	found.add(answer.Entries)
	return found.tuples()
}

// gathering puts together the tuples that are stored at a moment, from the keys of a store.
type gathering struct {
	at      fsm.Rejections
	stored  []rejects.Summary
	records records
}

func (g *gathering) add(entries control.Entries) {
	for key, value := range entries.All() {
		if strings.HasPrefix(string(key), recordSpace) {
			g.records.add(key, value)
		} else if strings.HasPrefix(string(key), entrySpace) {
			if e := decodeEntry(key, value); e.storedAt(g.at) {
				g.stored = append(g.stored, e.Summary)
			}
		}
	}
}

func (g *gathering) tuples() ([]rejects.Record, error) {
	slices.SortFunc(g.stored, oldestFirst)
	return g.records.decode(g.stored)
}

// Exported returns the tuples that the shards' Export has written to a folder.
func (*Store) Exported(spool string, at fsm.Rejections) ([]rejects.Record, error) {
	if at.Number == 0 {
		return nil, nil
	}
	file, err := os.Open(shards.SpoolPath(spool, store.Copy{Store: at.Store, Shard: shard}))
	if err != nil {
		return nil, err
	}
	defer file.Close()
	found := gathering{at: at, records: records{}}
	if _, err := store.ReadExport(bufio.NewReader(file), func(block control.Entries) error { found.add(block); return nil }); err != nil {
		return nil, err
	}
	return found.tuples()
}

// collectInterval is how often the room of removed tuples is freed.
const collectInterval = 5 * time.Minute

// Collect runs on the leader, and forgets the tuples that are neither stored nor in a savepoint, until ctx ends.
func (s *Store) Collect(ctx context.Context) {
	for {
		select {
		case <-time.After(collectInterval):
		case <-ctx.Done():
			return
		}
		state, _ := s.shards.Log.Watch()
		for name, kept := range state.Kept {
			at := momentsOf(state, name, time.Now())
			spent, err := s.reader(ctx, at.present.Store).spent(at)
			if err == nil {
				err = s.writeIDs(ctx, kept, spent, func(ids []string) edit { return edit{Forget: ids} })
			}
			if err != nil && ctx.Err() == nil {
				s.shards.Logger.Warn("cannot free the room of removed rejected tuples for now", "topology", name, "error", err)
			}
		}
	}
}

func (read reader) spent(at moments) (ids []string, _ error) {
	err := read.eachEntry(func(e *entry) {
		if at.spent(e) {
			ids = append(ids, e.ID)
		}
	})
	return ids, err
}
