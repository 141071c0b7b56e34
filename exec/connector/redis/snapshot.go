package redis

import (
	"cmp"
	"context"
	"fmt"

	"github.com/redis/go-redis/v9"
	"github.com/zeebo/xxh3"

	"github.com/gale/gale/exec/connector/internal/feed"
)

// entry is one of a stream. It keeps names and values as Redis gives them, since the client's map would drop a repeated name.
type entry struct {
	id    string
	pairs []any
}

func (e entry) sum() uint64 { return xxh3.Hash(fmt.Appendf(nil, "%s %q", e.id, e.pairs)) }

func (e entry) values() map[string]any {
	values := make(map[string]any, len(e.pairs)/2)
	for i := 0; i+1 < len(e.pairs); i += 2 {
		feed.Collect(values, fmt.Sprint(e.pairs[i]), untyped(e.pairs[i+1]))
	}
	return values
}

// entriesOf reads the answer to XRANGE.
func entriesOf(answer *redis.Cmd) (entries []entry) {
	items, _ := answer.Slice() // the caller has checked for an error
	for _, item := range items {
		if parts, _ := item.([]any); len(parts) == 2 {
			pairs, _ := parts[1].([]any)
			entries = append(entries, entry{fmt.Sprint(parts[0]), pairs})
		}
	}
	return entries
}

// snapshot is a stream at one instant, as seen from a position.
type snapshot struct {
	*redis.XInfoStream
	// first is its oldest entry, and current the one at the position. Either may be missing.
	first, current entry
	firstSum       uint64
	unread         []entry
}

// askForSnapshot queues commands in a transaction. Once that has run, its result gives the snapshot, which is nil if there is no such stream.
func askForSnapshot(ctx context.Context, pipe redis.Pipeliner, stream, id string) func() (*snapshot, error) {
	info := pipe.XInfoStream(ctx, stream)
	first := pipe.Do(ctx, "xrange", stream, "-", "+", "count", 1)
	onward := pipe.Do(ctx, "xrange", stream, id, "+", "count", readSize)
	return func() (*snapshot, error) {
		if redis.HasErrorPrefix(info.Err(), "no such key") {
			return nil, nil
		} else if err := cmp.Or(info.Err(), first.Err(), onward.Err()); err != nil {
			return nil, err
		}
		s := &snapshot{XInfoStream: info.Val(), unread: entriesOf(onward)}
		for _, e := range entriesOf(first) {
			s.first, s.firstSum = e, e.sum()
		}
		if len(s.unread) > 0 && s.unread[0].id == id {
			s.current, s.unread = s.unread[0], s.unread[1:]
		}
		return s, nil
	}
}
