package topology

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/control"
	"github.com/gale/gale/exec/internal/task"
)

const (
	maxStorageKey = 4 << 10
	// maxStorageWrite bounds the keys and values of one write.
	maxStorageWrite = 16 << 20
	// storagePage is about how much of each shard a listing reads at a time.
	storagePage = 64 << 10
)

// Storage is the keys and values that all the tasks of a topology under the acker share. It has the copies that managed state has,
// and is in savepoints and backups. Any goroutine may use it, once Open has returned.
//
// An error that waiting may cure is Unavailable, so a bolt need only return it. A write that has failed may have taken effect, but not after the task's next.
type Storage struct {
	task *task.Task
	ctx  context.Context
	// opening is true during Open, when the version that this one replaces may still be writing.
	opening atomic.Bool
	// writing has a task's writes made one at a time, which is how its node tells a late one.
	writing sync.Mutex
}

// Storage returns the topology's.
func (t *Task) Storage() *Storage { return t.storage }

// Entry is a key of Storage with its value.
type Entry struct {
	Key   string
	Value []byte
}

// Get returns a key's value, or nil if it has none.
func (s *Storage) Get(key string) ([]byte, error) {
	answers, err := s.fetch(control.Queries{{Shard: control.StorageShard(key), Spans: control.Entries{}.With(control.StorageKey(key), nil)}})
	if err != nil {
		return nil, err
	}
	_, value, _, _ := answers[0].Entries.First()
	return value, nil
}

// Set gives a key a value, which may be empty.
func (s *Storage) Set(key string, value []byte) error {
	if value == nil {
		value = []byte{}
	}
	return s.Write(Entry{key, value})
}

// Delete removes a key, if it is there.
func (s *Storage) Delete(key string) error { return s.Write(Entry{Key: key}) }

// Write sets some keys and deletes those whose value is nil, all or none. It returns once that is on the disks of their copies.
func (s *Storage) Write(entries ...Entry) error {
	write, size := control.Write{Task: s.task.ID, Changes: map[int]control.Entries{}}, 0
	for _, e := range entries {
		size += len(e.Key) + len(e.Value)
		if len(e.Key) > maxStorageKey {
			return fmt.Errorf("the key %.40q has %d bytes, more than storage's limit of %d", e.Key, len(e.Key), maxStorageKey)
		} else if size > maxStorageWrite {
			return fmt.Errorf("a write to storage has more than the limit of %d MiB", maxStorageWrite>>20)
		}
		shard := control.StorageShard(e.Key)
		write.Changes[shard] = write.Changes[shard].With(control.StorageKey(e.Key), e.Value)
	}
	if len(entries) == 0 {
		return nil
	}
	s.writing.Lock()
	defer s.writing.Unlock()
	return s.call("write to storage", func(ctx context.Context) error { return s.task.Shared().Host.Write(ctx, write) })
}

// List yields the entries whose keys have a prefix, in the order of their bytes, and stops at an error.
// It reads a page at a time, so it may or may not see what is written meanwhile.
func (s *Storage) List(prefix string) iter.Seq2[Entry, error] {
	return func(yield func(Entry, error) bool) {
		from, to := control.StorageKey(prefix), control.After(control.StorageKey(prefix))
		for from != nil {
			var queries control.Queries
			for shard := range conf.Shards {
				queries = append(queries, control.Query{Shard: shard, Spans: control.Entries{}.With(from, to), Limit: storagePage})
			}
			answers, err := s.fetch(queries)
			if err != nil {
				yield(Entry{}, err)
				return
			}
			var page []Entry
			page, from = mergePage(answers)
			for _, e := range page {
				if !yield(e, nil) {
					return
				}
			}
		}
	}
}

// mergePage sorts the entries of some shards, as far as each has been read. It returns the stored key to go on from, or nil at the end.
func mergePage(answers []control.Answer) (page []Entry, next []byte) {
	var ends []string
	for _, answer := range answers {
		for key, value := range answer.Entries.All() {
			page = append(page, Entry{string(key[control.SlotSize:]), value})
		}
		if answer.Cut {
			ends = append(ends, page[len(page)-1].Key)
		}
	}
	if len(ends) > 0 {
		end := slices.Min(ends)
		page, next = slices.DeleteFunc(page, func(e Entry) bool { return e.Key > end }), control.StorageKey(end+"\x00")
	}
	slices.SortFunc(page, func(a, b Entry) int { return strings.Compare(a.Key, b.Key) })
	return page, next
}

func (s *Storage) fetch(queries control.Queries) (answers []control.Answer, err error) {
	err = s.call("read from storage", func(ctx context.Context) (err error) {
		answers, err = s.task.Shared().Host.Fetch(ctx, queries)
		return err
	})
	return answers, err
}

func (s *Storage) call(purpose string, call func(context.Context) error) error {
	if s.opening.Load() {
		return errors.New("storage cannot be used in Open, since after a swap the old version still runs then; use it from the first Activate, Next or Process")
	} else if s.task.Shared().Topology.Transactional() {
		return fmt.Errorf("a topology in transactions has no storage, since a rollback would not undo a write; use managed state, or set %s: %s", conf.KeyGuarantee, conf.AtLeastOnce)
	}
	if err := task.CallWithin(s.ctx, call); err != nil {
		return Unavailable(fmt.Errorf("%s: %w", purpose, err))
	}
	return nil
}
