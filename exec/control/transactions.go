package control

import (
	"bytes"
	"context"
	"encoding/binary"
	"iter"
	"slices"

	"github.com/gale/gale/conf"
)

// Transactions is the part of a Host that only a topology in transactions calls.
type Transactions interface {
	// Read answers each query from committed state.
	Read(ctx context.Context, read Read) ([]Answer, error)
	// Stage returns once changes are on disk, where they have no effect unless their transaction commits.
	Stage(ctx context.Context, stage Stage) (conf.Receipt, error)
	// Commit returns nil once the transaction has committed. If it never can, the attempt is ended.
	Commit(ctx context.Context, commit conf.Commit) error
	// RollBack ends an attempt, if it is still the current one. Every worker then gets the next in its orders.
	RollBack(ctx context.Context, rollback RollBack) error
}

// Attempt is a topology's try at going on from its last commit. Any failure ends it.
type Attempt struct {
	// ID is never 0, and never used twice under one Run.
	ID uint64 `json:"id"`
	// Run is random, and new whenever the numbers of transactions could repeat.
	Run string `json:"run"`
	// Open is false while the version that this one replaces may still commit. Until it is true, Base is provisional and the rest is unset.
	Open bool `json:"open"`
	// OnTrial means that no commit returns until the version has been judged by its first tuples. It is set before Open is.
	OnTrial bool `json:"on_trial,omitempty"`
	// Base is the last transaction that committed before the attempt.
	Base     uint64      `json:"base"`
	Slots    []conf.Slot `json:"slots,omitempty"`
	Owing    []string    `json:"owing,omitempty"`
	Numbered []string    `json:"numbered,omitempty"`
}

// Opened returns the attempt, open, given the ledger as it was when the attempt began.
func (a Attempt) Opened(ledger conf.Ledger) Attempt {
	a.Open, a.Base, a.Slots, a.Owing, a.Numbered = true, ledger.Number, ledger.Slots, ledger.Owing, ledger.Numbered
	return a
}

// RollBack says why an attempt cannot go on.
type RollBack struct {
	Attempt uint64 `json:"attempt"`
	Cause   string `json:"cause"`
	// Gained has, by bolt, the states that a newer release of its code has added. The next attempt has slots for them.
	Gained map[string][]conf.State `json:"gained,omitempty"`
}

// Stage is some of one transaction's changes.
type Stage struct {
	Attempt uint64
	Number  uint64
	// Piece tells it from the transaction's other stages, so that a repeat does no harm.
	Piece   uint64
	Changes map[int]Entries
}

// Read asks for state as it was at the commit of transaction AtLeast, or later.
type Read struct {
	AtLeast uint64
	Queries []Query
}

// Query asks for entries of one shard.
type Query struct {
	Shard int `json:"shard"`
	// Spans holds single keys, with no value, and ranges from a key up to but not including its value.
	Spans Entries `json:"spans"`
	// Limit, unless 0, ends the answer in a range, once it has that many bytes.
	Limit int `json:"limit,omitempty"`
	// Page, unless 0, ends it at any entry, once it has that many bytes. A node sets it to bound one message.
	Page int `json:"-"`
}

// SortedSpans yields them in the order of their starts.
func (q Query) SortedSpans() iter.Seq2[[]byte, []byte] {
	var spans [][2][]byte
	for from, to := range q.Spans.All() {
		spans = append(spans, [2][]byte{from, to})
	}
	slices.SortFunc(spans, func(a, b [2][]byte) int { return bytes.Compare(a[0], b[0]) })
	return func(yield func(from, to []byte) bool) {
		for i := 0; i < len(spans) && yield(spans[i][0], spans[i][1]); {
			i++
		}
	}
}

// Answer holds what was found, in the order of SortedSpans and within a range by key.
type Answer struct {
	Entries Entries
	// Cut means that the limit was reached.
	Cut bool
}

type answered []Answer

func (Stage) Bulky()    {}
func (Read) Bulky()     {}
func (answered) Bulky() {}

// Entries is a packed list of keys, each with a value or with none. Among changes, none deletes the key.
type Entries []byte

// With appends an entry. A nil value is none, and an empty one is a value.
func (e Entries) With(key, value []byte) Entries {
	e = append(binary.AppendUvarint(e, uint64(len(key))), key...)
	if value == nil {
		return append(e, 0)
	}
	return append(binary.AppendUvarint(e, uint64(len(value))+1), value...)
}

// WithRangeDeleted appends a change that deletes the keys from one up to another. It is an entry with an empty key.
func (e Entries) WithRangeDeleted(from, to []byte) Entries {
	return e.With(nil, Entries{}.With(from, to))
}

// DeletedRange reports whether a change is of that kind, and takes it apart.
func DeletedRange(key, value []byte) (from, to []byte, is bool) {
	if len(key) == 0 {
		from, to, _, is = Entries(value).First()
	}
	return from, to, is
}

// All yields slices of e. It stops at an entry that is not whole.
func (e Entries) All() iter.Seq2[[]byte, []byte] {
	return func(yield func(key, value []byte) bool) {
		for key, value, rest, ok := e.First(); ok && yield(key, value); {
			key, value, rest, ok = rest.First()
		}
	}
}

// After returns the least key that is above all those with a prefix, which must have a byte below 0xff.
func After(prefix []byte) []byte {
	last := len(prefix) - 1
	for prefix[last] == 0xff {
		last--
	}
	return append(prefix[:last:last], prefix[last]+1)
}

// First returns the first entry and those after it. It reports false if there is none that is whole.
func (e Entries) First() (key, value []byte, rest Entries, ok bool) {
	size, width := binary.Uvarint(e)
	if width <= 0 || size > uint64(len(e)-width) {
		return nil, nil, nil, false
	}
	key, rest = e[width:][:size:size], e[width:][size:]
	if size, width = binary.Uvarint(rest); width <= 0 || size > uint64(len(rest)-width)+1 {
		return nil, nil, nil, false
	}
	if size > 0 {
		value = rest[width:][: size-1 : size-1]
	}
	return key, value, rest[width+len(value):], true
}
