package shards

import (
	"context"
	"errors"

	"github.com/gale/gale/consensus/fsm"
	"github.com/gale/gale/exec/control"
)

// storageWrite is some changes that a task under the acker makes to its topology's state.
type storageWrite struct {
	Author  fsm.Author
	Changes map[int]control.Entries
}

func (w storageWrite) Bytes() (size int) {
	for _, entries := range w.Changes {
		size += len(entries)
	}
	return size
}

// Write commits a task's changes, outside any transaction.
func (m *Manager) Write(ctx context.Context, kept fsm.Kept, author fsm.Author, changes map[int]control.Entries) error {
	return m.storage.Write(ctx, kept, kept.Store, storageWrite{author, changes})
}

func planStorage(_ context.Context, state *fsm.State, _ fsm.Part, writes []storageWrite) (Batch, error) {
	batch := Batch{Changes: map[int]control.Entries{}, Refusals: map[int]fsm.Refusal{}}
	for i, w := range writes {
		if refusal, refused := errors.AsType[fsm.Refusal](state.CheckAuthor(w.Author)); refused {
			batch.Refusals[i] = refusal
			continue
		}
		batch.Authors = append(batch.Authors, w.Author)
		for shard, entries := range w.Changes {
			batch.Changes[shard] = append(batch.Changes[shard], entries...)
		}
	}
	return batch, nil
}
