package lookup

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/topology"
	"github.com/gale/gale/exec/tuple"
)

const (
	// batchTuples bounds the tuples that share a Find, and mostKeys and mostKeyBytes their different keys.
	batchTuples, mostKeys, mostKeyBytes = 512, 64, 256 << 10
	firstKeys                           = 4
	// findTime bounds one Find, so that a store which has stopped answering is an outage. One that takes slowTime is given fewer keys next.
	findTime, slowTime = 10 * time.Second, time.Second
)

// batcher answers tuples from the cache, and with one Find for the rest.
type batcher struct {
	finder Finder
	key    []string

	// mu keeps a Find that has outlasted the message time-out apart from the next.
	mu    sync.Mutex
	cache cache
	// size is how many keys the next Find may have.
	size int
	row  topology.Row
}

// find answers as many of the first tuples as one Find can.
func (b *batcher) find(ctx context.Context, tuples []topology.Tuple) (answers []Answer) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.cache.evict(time.Now())
	var keys [][]tuple.Value
	var names []string
	askers, bytes := map[string][]int{}, 0
	for i, in := range tuples {
		key, name, err := b.keyOf(in)
		values, cached := b.cache.get(name)
		if key != nil && !cached {
			if askers[name] == nil {
				if len(keys) == b.size || bytes > mostKeyBytes {
					break
				}
				keys, names, bytes = append(keys, key), append(names, name), bytes+len(name)
			}
			askers[name] = append(askers[name], i)
		}
		answers = append(answers, Answer{Value: values, Err: err})
	}
	for k, answer := range b.ask(ctx, keys, names) {
		for _, i := range askers[names[k]] {
			answers[i] = answer
		}
	}
	return answers
}

// keyOf returns no key if a part of it is nil, since no record has that. The name is its encoding, so that 1 and "1" are asked for apart.
func (b *batcher) keyOf(in topology.Tuple) (key []tuple.Value, name string, _ error) {
	b.row.Reset()
	for _, field := range b.key {
		value := in.Field(field)
		if !in.Has(field) {
			return nil, "", topology.Reject(errors.New(conf.NoSuchField("the input", field, in.Fields())))
		} else if value.Kind() == tuple.Nil {
			return nil, "", nil
		}
		key = append(key, value)
		b.row.Value(value)
	}
	encoded, _ := b.row.Encoded() // they were in a tuple
	return key, string(encoded), nil
}

func (b *batcher) ask(ctx context.Context, keys [][]tuple.Value, names []string) []Answer {
	if len(keys) == 0 {
		return nil
	}
	began := time.Now()
	ctx, cancel := context.WithTimeout(ctx, findTime)
	defer cancel()
	answers := b.finder.Find(ctx, keys)
	switch took := time.Since(began); {
	case took > slowTime || !slices.ContainsFunc(answers, func(a Answer) bool { return a.Err == nil }):
		b.size = max(len(keys)/2, 1)
	case len(keys) == b.size && took < slowTime/2:
		b.size = min(2*b.size, mostKeys)
	}
	for k, answer := range answers {
		if answer.Err == nil {
			b.cache.add(names[k], answer.Value, began)
		}
	}
	return answers
}
