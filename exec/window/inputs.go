package window

import (
	"encoding/binary"

	"github.com/gale/gale/exec/topology"
	"github.com/gale/gale/exec/tuple"
)

// keptInputs has the tuples of each piece of a window whose input revises, or that must be exact. An aggregate that cannot take a tuple back is made again from these.
type keptInputs[I, A any] struct {
	archive *topology.Archive[string]
	codec   tuple.Codec[I]
	add     func(into *A, in I) error
	remove  func(from *A, in I) bool
}

// inputsOf begins the sort keys of a piece's tuples.
func inputsOf(piece int64) topology.SortKey { return "i" + intsKey(piece) }

// update stores, replaces or deletes the input under way, whose time is at. A replacement that the aggregate refuses is deleted too.
func (k keptInputs[I, A]) update(out topology.Keyed, archived, piece int64, in I, at int64, c *topology.Change) (err error) {
	key := inputsOf(piece).WithText(rowID(c))
	if c.Kind == topology.Replaced {
		err = k.add(new(A), in)
	}
	if c.Kind == topology.Revoked || err != nil {
		k.archive.Delete(out, archived, key)
		return err
	}
	encoded, err := k.codec.Append(binary.AppendVarint(nil, at), &in)
	if err != nil {
		return err
	} else if c.Kind == topology.Added {
		return k.archive.Add(out, archived, key, string(encoded))
	}
	return k.archive.Set(out, archived, key, string(encoded))
}

// amend applies a revision to a piece's value, before update, and reports whether it could.
func (k keptInputs[I, A]) amend(out topology.Keyed, archived, piece int64, a *A, in I, c *topology.Change) bool {
	if stored, found := k.archive.Get(out, archived, inputsOf(piece).WithText(rowID(c))); found {
		var old I
		r := tuple.Reader{Rest: stored}
		if r.Varint(); k.remove == nil || k.codec.Decode(r.Rest, &old) != nil || !k.remove(a, old) {
			return false
		}
	}
	return c.Kind == topology.Revoked || k.add(a, in) == nil
}

func (k keptInputs[I, A]) isEmpty(out topology.Keyed, archived, piece int64) bool {
	return !hasAny(k.archive.Range(out, archived, inputsOf(piece).Next(), inputsOf(piece).End()))
}

// fold adds a piece's tuples to a value. It passes over those that a later version cannot take.
func (k keptInputs[I, A]) fold(out topology.Keyed, archived, piece int64, to A) (whole span[A], found bool) {
	whole.Value = to
	prefix := inputsOf(piece)
	for _, stored := range k.archive.Range(out, archived, prefix.Next(), prefix.End()) {
		var in I
		r := tuple.Reader{Rest: stored}
		if at := r.Varint(); k.codec.Decode(r.Rest, &in) == nil && k.add(&whole.Value, in) == nil {
			whole.cover(at, !found)
			found = true
		}
	}
	return whole, found
}
