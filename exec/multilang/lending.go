package multilang

import (
	"errors"
	"iter"
	"math"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/gale/gale/exec/multilang/large"
	"github.com/gale/gale/exec/multilang/wire"
	"github.com/gale/gale/exec/topology"
	"github.com/gale/gale/exec/tuple"
)

const (
	// mostLent is the size of a key's state beyond which the child reads it name by name.
	mostLent = 32 << 10
	// pageBytes is about the most that one read gives of a large value.
	pageBytes = 1 << 20
	// mostRemembered bounds the keys whose state is known to be beyond mostLent.
	mostRemembered = 16 << 10
)

// scriptState is what a script stores: a value under each name, and the entries of the values that are large.
type scriptState struct {
	names   *topology.Map[string, tuple.Value]
	entries *topology.SortedMap[tuple.Value]
	expiry  time.Duration
	// ordered means that the child's maps keep their order of insertion, with sortsIndexes apart from whole-number keys.
	ordered, sortsIndexes bool
}

func newScriptState(expiry time.Duration) scriptState {
	s := scriptState{names: topology.NewMap[string, tuple.Value](large.Names), entries: topology.NewSortedMap[tuple.Value](large.Entries), expiry: max(expiry, 0)}
	if expiry > 0 {
		s.names.Expiring(expiry)
		s.entries.Expiring(entryLife(expiry))
	}
	topology.Display(s.entries, large.Entries)
	return s
}

func (s scriptState) entriesOf(out topology.Keyed, r large.Ref) iter.Seq2[tuple.SortKey, tuple.Value] {
	return s.entries.Range(out, r.Start(), r.End())
}

// newVersion is above 0, and exact in JavaScript.
func newVersion() int64 { return 1 + rand.Int64N(1<<52) }

// withState adds the present key's state to the message that was appended last.
func (s *stateful) withState(key topology.Key, out *out) {
	version, isLarge := s.largeStates[key]
	s.page.Reset()
	if !s.readsEntries {
		all, _ := s.state.namesInOrder(out, math.MaxInt)
		for _, n := range all {
			s.page.Whole(n.name, n.value, func(r large.Ref) iter.Seq2[tuple.SortKey, tuple.Value] { return s.state.entriesInOrder(out, r) })
		}
	} else if !isLarge {
		all, fit := s.state.namesInOrder(out, mostLent)
		for _, n := range all {
			s.page.Entry(n.name, n.value)
		}
		if !fit {
			version, isLarge = s.remember(key), true
		}
	}
	if isLarge || s.page.HasLarge() {
		s.outgoing = wire.WithOwner(s.outgoing, s.owners.numberOf(key))
	}
	if isLarge {
		s.outgoing = wire.WithLargeState(s.outgoing, large.Ref{Len: -1, Version: version})
	} else {
		s.outgoing = wire.WithState(s.outgoing, &s.page)
	}
}

// remember returns the version of a key's names. Those that expire have none, since a child could not tell when to forget them.
func (s *stateful) remember(key topology.Key) (version int64) {
	if len(s.largeStates) == mostRemembered {
		clear(s.largeStates)
	}
	if s.state.expiry == 0 {
		version = newVersion()
	}
	s.largeStates[key] = version
	return version
}

// read answers a child that waits for part of a large value. It gets what was lent, since its own changes come only at the end.
func (s *stateful) read(request []any, out *out) error {
	if len(request) != 4 {
		return errors.New("it is not a list of four")
	}
	ref, isRef := wire.RefOf(request[1])
	if !isRef {
		return errors.New("it names no large value")
	}
	name, _ := request[2].(string)
	number, isNumber := request[2].(int64)
	most, _ := request[3].(int64)
	var next any
	switch s.page.Reset(); {
	case request[0] == "size":
		count, bytes := 0, 0
		for name, value := range s.state.names.All(out) {
			count, bytes = count+1, bytes+len(name)+len(value.Encoded())
		}
		s.outgoing = wire.AppendSize(s.outgoing, count, bytes)
		return nil
	case request[0] == "one" && ref.ID == 0:
		if value, found := s.state.names.Get(out, name); found {
			s.page.Entry(name, value)
		}
	case request[0] == "one":
		if value, found := s.state.entries.Get(out, ref.Entry(name)); found {
			s.page.Entry(name, value)
		}
	case ref.ID == 0:
		all, _ := s.state.namesInOrder(out, math.MaxInt)
		if request[0] == "down" {
			slices.Reverse(all)
		}
		for _, n := range all {
			s.page.Entry(n.name, n.value)
		}
	case request[0] == "up":
		next = s.fillInOrder(ref, s.state.placesIn(out, ref, number, math.MaxInt64), most, out)
	case request[0] == "down":
		next = s.fillInOrder(ref, s.state.placesDownFrom(out, ref, number), most, out)
	case isNumber:
		next = s.fillPage(ref, ref.Item(number), most, out)
	default:
		next = s.fillPage(ref, ref.Entry(name), most, out)
	}
	s.outgoing = wire.AppendPage(s.outgoing, &s.page, next)
	return nil
}

// fillPage returns the name or index with which the rest begin, or nil.
func (s *stateful) fillPage(ref large.Ref, from tuple.SortKey, most int64, out *out) (next any) {
	for k, value := range s.state.entries.Range(out, from, ref.End()) {
		switch full := most <= 0 || s.page.Size() > pageBytes; {
		case full && ref.List:
			return large.IndexOf(k)
		case full:
			return large.NameOf(k)
		case ref.List:
			s.page.Item(large.IndexOf(k), value)
		default:
			s.page.Entry(large.NameOf(k), value)
		}
		most--
	}
	return nil
}

// fillInOrder returns the place with which the rest begin, or nil.
func (s *stateful) fillInOrder(ref large.Ref, places iter.Seq[placed], most int64, out *out) (next any) {
	for p := range places {
		if most <= 0 || s.page.Size() > pageBytes {
			return p.place
		}
		if value, found := s.state.entries.Get(out, ref.Entry(p.name)); found {
			s.page.Entry(p.name, value)
		}
		most--
	}
	return nil
}
