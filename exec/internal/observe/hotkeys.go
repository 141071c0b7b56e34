package observe

import (
	"cmp"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/internal/column"
	"github.com/gale/gale/exec/internal/dataflow"
	"github.com/gale/gale/exec/internal/task"
	"github.com/gale/gale/exec/stats"
	"github.com/gale/gale/exec/tuple"
)

const (
	// An executor samples a key for each samplePeriod, and at most mostSamples of one batch.
	samplePeriod, mostSamples = 20 * time.Millisecond, 64
	// A key that has been sampled fewer than leastSamples times may be as rare as any other.
	leastSamples = 4
	// longestKey bounds the encoding of a key that is kept, and longestKeyText the JSON that is shown.
	longestKey, longestKeyText = 1 << 10, 200
)

// keySamples holds an executor's samples of the last stats.RecentSpan, oldest first. Any goroutine may use it.
type keySamples struct {
	mu      sync.Mutex
	samples []keySample
}

type keySample struct {
	sampledKey
	at time.Duration
	// rows is how many inputs it stands for.
	rows float64
}

type sampledKey struct {
	fields  *tuple.Schema
	encoded string
}

// keySampler is a part of the first task of an executor whose input is grouped by fields.
type keySampler struct {
	task *task.Task
	into *keySamples
	// keys and schemas are by input, and nil for one with another grouping.
	keys    []*tuple.Key
	schemas []*tuple.Schema
	// rows have come since the last sample. Sampled is the time that the samples so far have used up, so a burst gets many.
	rows    int
	sampled time.Duration
	scratch []byte
}

// newKeySampler returns nil for a task with no such input.
func newKeySampler(t *task.Task, into *keySamples) (s *keySampler) {
	inputs, shared := t.Component.Inputs, map[string]*tuple.Schema{}
	for i, in := range inputs {
		if in.Grouping != conf.Fields || slices.ContainsFunc(in.Fields, conf.IsSystem) {
			continue
		}
		if s == nil {
			s = &keySampler{task: t, into: into, keys: make([]*tuple.Key, len(inputs)), schemas: make([]*tuple.Schema, len(inputs))}
		}
		names := strings.Join(in.Fields, "\x00")
		shared[names] = cmp.Or(shared[names], &tuple.Schema{Fields: in.Fields})
		s.keys[i], s.schemas[i] = tuple.NewKey(in.Fields, t.Shared().Topology.Component(in.From).Stream(in.Stream).Fields), shared[names]
	}
	return s
}

func (s *keySampler) Received(b *dataflow.Batch) {
	now, size := s.task.Exec.Now, b.Rows.Len()
	s.rows, s.sampled = s.rows+size, max(s.sampled, now-stats.RecentSpan)
	count := min(int((now-s.sampled)/samplePeriod), mostSamples, size)
	if count == 0 {
		return
	}
	s.into.mu.Lock()
	defer s.into.mu.Unlock()
	for i := range count { // one from each equal part of the batch, so none is taken twice
		from, to := i*size/count, (i+1)*size/count
		s.into.samples = append(s.into.samples, keySample{s.keyOf(b, from+rand.IntN(to-from)), now, float64(s.rows) / float64(count)})
	}
	s.into.expire(now)
	s.rows, s.sampled = 0, s.sampled+time.Duration(count)*samplePeriod
}

// keyOf returns the zero key for a row that has none, or one that is too long.
func (s *keySampler) keyOf(b *dataflow.Batch, row int) sampledKey {
	input, first := 0, 0
	for _, run := range b.Runs {
		if input, first = int(run.Input), first+int(run.Count); first > row {
			break
		}
	}
	if input >= len(s.keys) || s.keys[input] == nil {
		return sampledKey{}
	}
	var key string
	if columns, ok := b.Rows.(*column.Batch); ok {
		key = columns.Key(s.keys[input], row)
	} else {
		s.scratch = b.Rows.Append(s.scratch[:0], row)
		key = s.keys[input].Of(string(s.scratch))
	}
	if len(key) > longestKey {
		return sampledKey{}
	}
	return sampledKey{s.schemas[input], strings.Clone(key)}
}

func (ks *keySamples) expire(now time.Duration) {
	for len(ks.samples) > 0 && now-ks.samples[0].at > stats.RecentSpan {
		ks.samples = ks.samples[1:]
	}
}

// addTo gives the inputs of the commonest keys, and of all. While inputs wait as a backlog, their samples stay.
func (ks *keySamples) addTo(levels map[stats.Figure]float64, now time.Duration) {
	ks.mu.Lock()
	defer ks.mu.Unlock()
	if levels[stats.Backlog] == 0 {
		ks.expire(now)
	}
	rows, hits := map[sampledKey]float64{}, map[sampledKey]int{}
	for _, s := range ks.samples {
		levels[stats.Keyed] += s.rows
		rows[s.sampledKey], hits[s.sampledKey] = rows[s.sampledKey]+s.rows, hits[s.sampledKey]+1
	}
	maps.DeleteFunc(rows, func(key sampledKey, _ float64) bool { return key.fields == nil || hits[key] < leastSamples })
	keys := slices.SortedFunc(maps.Keys(rows), func(a, b sampledKey) int { return cmp.Compare(rows[b], rows[a]) })
	for _, key := range keys[:min(len(keys), stats.HotKeys)] {
		text := []rune(tuple.New(key.fields, 0, key.encoded).String())
		if len(text) > longestKeyText {
			text = append(text[:longestKeyText], '…')
		}
		levels[stats.HotKey.Of(string(text))] += rows[key]
	}
}
