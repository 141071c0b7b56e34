package sink

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/gale/gale/exec/topology"
	"github.com/gale/gale/exec/tuple"
)

const (
	chunkBytes = 512 << 10
	// writeTime bounds one Write, so that a server which has stopped answering is an outage.
	writeTime = 15 * time.Second
	// turnTime is how long a Commit goes on before it has its progress stored, which bounds what a restart repeats.
	turnTime = 40 * time.Millisecond
)

// progress is how far the writing of a transaction has come. It outlasts an outage.
type progress struct {
	of     topology.Transaction
	tuples []topology.Tuple
	// spare is the memory of the tuples, if it may be used again.
	spare []byte
	// All tuples before done are settled, and some after it may be. Only done is stored, so a restart repeats at most the window.
	done    int
	settled []bool
	// window has the chunks from done on, of which the first is unfinished.
	window []*part
	// failing means that the last round met an error, so that the next tries the server with one chunk.
	failing bool
	// turn is when the present turn began.
	turn time.Time
}

// part is one chunk of the window.
type part struct {
	// It is finished up to next. Ends has its end, and then that of each half within it that is being tried.
	next, end int
	ends      []int
	keys      []string
}

func (p *progress) halving() bool {
	return len(p.window) > 0 && (p.window[0].next > p.done || len(p.window[0].ends) > 1)
}

func (b *bolt) Commit(txn topology.Transaction, prepared []byte) error {
	p := &b.progress
	if b.aside != nil {
		if err := b.awaitAside(); err != nil {
			return err
		}
	} else if txn != p.of || p.tuples == nil {
		if err := b.begin(txn, prepared); err != nil {
			return err
		}
	} else {
		p.turn = time.Now()
	}
	for _, bulky := b.Writer.(Bulky); p.done < len(p.tuples); {
		var err error
		switch {
		case txn.Run != "" && !p.halving() && time.Since(p.turn) > turnTime:
			return topology.Partly(uint64(p.done))
		case txn.Run == "" && time.Since(p.turn) > writeTime/2: // under the acker a call that lasts counts as a hang, and one that waits does not
			return fmt.Errorf("the server is slow: %d tuples wait for it", len(p.tuples)-p.done)
		case txn.Run != "" && bulky:
			b.startAside()
			err = b.awaitAside()
		default:
			err = b.round(b.task.Context(), b.task.Refuse)
		}
		if err != nil {
			return err
		}
	}
	recycle(p.spare)
	*p, b.ahead = progress{}, max(b.ahead-1, 0)
	return nil
}

func (b *bolt) begin(txn topology.Transaction, prepared []byte) error {
	bundle, spare, err := b.bulk.unpack(prepared)
	if err != nil {
		return err
	}
	tuples, err := topology.UnbundleInPlace(bundle)
	if err != nil {
		return err
	}
	b.progress = progress{of: txn, tuples: tuples, done: int(b.task.Written()), settled: make([]bool, len(tuples)), turn: time.Now()}
	if _, bulky := b.Writer.(Bulky); bulky && spare {
		b.progress.spare = bundle
	}
	return nil
}

// round makes one Write for each part whose turn it is, all at once.
func (b *bolt) round(ctx context.Context, refuse refuser) (failure error) {
	p := &b.progress
	b.fillWindow()
	parts := p.due()
	errs := make([]error, len(parts))
	var others sync.WaitGroup
	for i := 1; i < len(parts); i++ {
		others.Go(func() { errs[i] = guarded(func() error { return b.write(ctx, b.chunkOf(parts[i], refuse)) }) })
	}
	errs[0] = b.write(ctx, b.chunkOf(parts[0], refuse))
	others.Wait()
	for i, part := range parts {
		if err := conclude(part, b.chunkOf(part, refuse), errs[i]); failure == nil {
			failure = err
		}
	}
	for len(p.window) > 0 && len(p.window[0].ends) == 0 {
		p.done, p.window = p.window[0].end, p.window[1:]
	}
	p.failing = failure != nil
	return failure
}

func (b *bolt) fillWindow() {
	p := &b.progress
	from := p.done
	if len(p.window) > 0 {
		from = p.window[len(p.window)-1].end
	}
	for len(p.window) < b.window && from < len(p.tuples) {
		tuples := firstChunk(p.tuples[from:], b.chunkSize, b.chunkBytes)
		end := from + len(tuples)
		p.window, from = append(p.window, &part{next: from, end: end, ends: []int{end}, keys: b.keysOf(tuples)}), end
	}
}

// keysOf returns what keeps tuples in order. With no key, a revision still follows the row that it takes back, which is known by its values.
func (b *bolt) keysOf(tuples []topology.Tuple) (keys []string) {
	if b.window == 1 || len(b.key) == 0 && !b.revises {
		return nil
	}
	keyOf := func(in topology.Tuple) string {
		if len(b.key) == 0 {
			return in.Encoded()
		}
		return tuple.NewKey(b.key, in.Fields()).Of(in.Encoded())
	}
	for _, in := range tuples {
		in, change := in.CutChange()
		if keys = append(keys, keyOf(in)); change.Retracts() {
			keys = append(keys, keyOf(change.Previous))
		}
	}
	return keys
}

// due returns the unfinished parts that share no key with an earlier one.
func (p *progress) due() (parts []*part) {
	if p.failing {
		return p.window[:1]
	}
	taken := map[string]bool{}
	for _, part := range p.window {
		if len(part.ends) == 0 {
			continue
		}
		if !slices.ContainsFunc(part.keys, func(key string) bool { return taken[key] }) {
			parts = append(parts, part)
		}
		for _, key := range part.keys {
			taken[key] = true
		}
	}
	return parts
}

func (b *bolt) chunkOf(part *part, refuse refuser) Chunk {
	p, end := &b.progress, part.ends[len(part.ends)-1]
	return Chunk{Transaction: p.of, First: part.next, Tuples: p.tuples[part.next:end], refuse: refuse, settled: p.settled[part.next:end]}
}

// write makes one Write, with a deadline of its own.
func (b *bolt) write(ctx context.Context, chunk Chunk) error {
	if !slices.Contains(chunk.settled, false) {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, writeTime)
	defer cancel()
	err := b.Write(ctx, chunk)
	if err != nil && errors.Is(ctx.Err(), context.DeadlineExceeded) {
		return fmt.Errorf("no answer in %s: %w", writeTime, err)
	}
	return err
}

// guarded is for a goroutine of its own, where a panic would end the worker.
func guarded(call func() error) (err error) {
	defer func() {
		if value := recover(); value != nil {
			err = fmt.Errorf("panic: %v", value)
		}
	}()
	return call()
}

// conclude moves a part on, given how its Write ended.
func conclude(part *part, chunk Chunk, err error) error {
	if blamed, ok := errors.AsType[blame](err); ok {
		var suspects []int
		for i := range chunk.Pending() {
			suspects = append(suspects, i)
		}
		if len(suspects) > 1 {
			part.ends = append(part.ends, part.next+suspects[len(suspects)/2])
			return nil
		}
		err = chunk.Refuse(map[int]error{suspects[0]: blamed.error})
	}
	if err == nil {
		part.next, part.ends = part.next+len(chunk.Tuples), part.ends[:len(part.ends)-1]
	}
	return err
}

func firstChunk(tuples []topology.Tuple, most, mostBytes int) []topology.Tuple {
	size := 0
	for i, t := range tuples {
		if size += len(t.Encoded()); i == most || i > 0 && size > mostBytes {
			return tuples[:i]
		}
	}
	return tuples
}
