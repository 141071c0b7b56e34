package control

import (
	"context"
	"math"

	"github.com/zeebo/xxh3"

	"github.com/gale/gale/conf"
)

// Storage is the part of a Host that keeps keys for a topology that is not in transactions. Both calls wait until the worker's run is in service.
type Storage interface {
	// Fetch answers each query from all that had been written before the call.
	Fetch(ctx context.Context, queries Queries) ([]Answer, error)
	// Write returns once all the changes are on the copies of their shards. After an error either all or none are.
	Write(ctx context.Context, write Write) error
}

// Queries are those of one Fetch.
type Queries []Query

// Write is some changes of one task, by shard.
type Write struct {
	Task    int
	Changes map[int]Entries
}

func (Queries) Bulky() {}
func (Write) Bulky()   {}

// storageSlot is above every slot that a ledger gives out.
const storageSlot = math.MaxUint32 - 1

// StorageKey returns the stored form of a key of Storage, or of a prefix of one.
func StorageKey(key string) []byte { return append(AppendSlot(nil, storageSlot), key...) }

// StorageShard returns the shard of a key of Storage.
func StorageShard(key string) int { return int(xxh3.HashString(key) % conf.Shards) }
