package relation

import (
	"fmt"
	"slices"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/query/internal/datum"
	"github.com/gale/gale/exec/topology"
	"github.com/gale/gale/exec/tuple"
)

// Join pairs the rows of two sides. Its stage's In is the left's columns. Both sides begin with the key.
type Join struct {
	Right []*Column
	// FromLeft lists the components that emit the left's rows.
	FromLeft []string
	// On is the whole condition. A key only brings together the rows that may meet it.
	On *Expr
	// Outer keeps a side's rows that match none.
	Outer [2]bool
	// Mark, if set, has it emit each left row once, with whether any row matches it in this column.
	Mark *Column
}

// pairing has a row with both sides, and then the mark.
type pairing struct {
	*program
	*Join
	sides [2][]datum.Datum
	on    Evaluator
}

func newPairing(s *Stage, j *Join) *pairing {
	layout := slices.Concat(s.In, j.Right)
	if j.Mark != nil {
		layout = append(layout, j.Mark)
	}
	p := &pairing{program: s.Then.compile(layout), Join: j, on: j.On.Compile(layout)}
	p.sides = [2][]datum.Datum{p.row[:len(s.In)], p.row[len(s.In):][:len(j.Right)]}
	return p
}

// alone makes the row that of one side by itself.
func (p *pairing) alone(side int, matched bool) {
	if clear(p.sides[1-side]); p.Mark != nil {
		p.row[len(p.inputs)-1] = datum.OfBool(matched)
	}
}

// AddJoin adds a join that keeps every row of both sides.
func AddJoin(s Stage, j Join) *Bolt {
	state := joinState{kept: [2]*topology.Map[rowHash, kept]{topology.NewMap[rowHash, kept]("left"), topology.NewMap[rowHash, kept]("right")},
		pending: topology.NewMap[sidedHash, kept]("pending")}
	revises := conf.AsInput
	if j.Outer[0] || j.Outer[1] || j.Mark != nil {
		revises = conf.Always
	}
	// A pair is taken back by working it out again, so what is made of it may not change either.
	meaning := fmt.Sprint(meaningOf(s.In), " with ", meaningOf(j.Right), " on ", j.On.Meaning(), j.Outer, j.Mark != nil, " gives ", s.Then.meaning())
	return add(&s, func() *join {
		return &join{pairing: newPairing(&s, &j), joinState: state, keys: len(s.Key), revises: revises == conf.Always}
	},
		revises, meaning, state.kept[0], state.kept[1], state.pending).MatchesKeys()
}

type rowHash = [16]byte

func hashOf(row string) rowHash { return xxh3.HashString128(row).Bytes() }

type sidedHash struct {
	Side int
	Hash rowHash
}

// kept is all the copies of one row.
type kept struct {
	Row    string `gale:"r"`
	Copies int64  `gale:"n"`
	// Matches counts the other side's rows that it meets. Alone counts the copies that have been emitted by themselves, with the mark Marked.
	Matches int64 `gale:"m" omit:"zero"`
	Alone   int64 `gale:"a" omit:"zero"`
	Marked  bool  `gale:"k" omit:"zero"`
}

type joinState struct {
	kept [2]*topology.Map[rowHash, kept]
	// pending has how the transaction changes the copies of each row.
	pending *topology.Map[sidedHash, kept]
}

type join struct {
	*pairing
	joinState
	keys    int
	revises bool
	// touched has the rows whose copies or matches have changed.
	touched []sidedHash
}

func (j *join) Process(in topology.Tuple, out *out) error {
	side := 1
	if slices.Contains(j.FromLeft, in.Source().Component) {
		side = 0
	}
	if !j.revises && !out.InputRevises() {
		j.apply(sidedHash{side, hashOf(in.Encoded())}, kept{Row: in.Encoded(), Copies: 1}, out)
		return nil
	}
	for row, copies := range changes(in, out.Change()) {
		change, _ := j.pending.Edit(out, sidedHash{side, hashOf(row)})
		change.Row, change.Copies = row, change.Copies+copies
	}
	out.SetTimer(afterInput)
	return nil
}

// Timer takes rows out before it puts any in, so that no pair is emitted only to be revoked.
func (j *join) Timer(_ time.Time, out *out) error {
	j.touched = j.touched[:0]
	for _, sign := range []int64{-1, 1} {
		for id, change := range j.pending.All(out) {
			if change.Copies*sign > 0 {
				j.apply(id, change, out)
			}
		}
	}
	j.pending.Clear(out)
	for _, id := range j.touched {
		if k, found := j.kept[id.Side].Get(out, id.Hash); found {
			j.settle(id, k, out)
		}
	}
	return nil
}

func (j *join) standsAlone(side int) bool { return j.Outer[side] || j.Mark != nil && side == 0 }

// apply revokes a row that stood alone before it emits the pair that takes its place, so that a reader who keeps each key's last row is right.
func (j *join) apply(id sidedHash, change kept, out *out) {
	own, _ := j.kept[id.Side].Get(out, id.Hash)
	had, other := own.Copies, 1-id.Side
	own.Row, own.Copies, own.Matches = change.Row, max(had+change.Copies, 0), 0
	if decode(j.sides[id.Side], own.Row); !slices.ContainsFunc(j.sides[id.Side][:j.keys], func(d datum.Datum) bool { return d.Kind == datum.Null }) {
		for hash, partner := range j.kept[other].All(out) {
			if decode(j.sides[other], partner.Row); partner.Copies == 0 || !j.matches(own.Copies > had, out) {
				continue
			}
			if j.Mark == nil && own.Copies > had && partner.Alone > 0 {
				j.emitAlone(sidedHash{other, hash}, &partner, 0, out)
				decode(j.sides[id.Side], own.Row)
			}
			if own.Matches += partner.Copies; j.Mark == nil {
				j.emitPairs(id, had, own.Copies, hash, partner.Copies, out)
			}
			if j.standsAlone(other) {
				if partner.Matches += own.Copies - had; partner.Matches == 0 || partner.Matches == own.Copies-had {
					j.touched = append(j.touched, sidedHash{other, hash})
				}
				j.kept[other].Set(out, hash, partner)
			}
		}
	}
	j.emitAlone(id, &own, min(own.Alone, own.Copies), out)
	if j.kept[id.Side].Set(out, id.Hash, own); j.standsAlone(id.Side) || own.Copies == 0 {
		j.touched = append(j.touched, id)
	}
}

func (j *join) matches(isNew bool, out *out) (matches bool) {
	if err := datum.Try(func() { matches = holds(j.on, j.row) }); err != nil && isNew {
		out.SetAside(j.String(), err)
	}
	return matches
}

func (j *join) emitPairs(id sidedHash, had, has int64, partner rowHash, partners int64, out *out) {
	rows := j.rowsTo(has > had, out)
	for own := min(had, has); own < max(had, has) && len(rows) > 0; own++ {
		for other := range partners {
			if !j.revises && !out.InputRevises() {
				emitAll(rows, out)
				continue
			}
			var names [2]string
			names[id.Side], names[1-id.Side] = copyName(id.Hash, own), copyName(partner, other)
			emitChanged(rows, names[0]+names[1], has > had, out)
		}
	}
}

// settle emits or revokes a row's copies that stand alone.
func (j *join) settle(id sidedHash, k kept, out *out) {
	wanted, marked := int64(0), j.Mark != nil && k.Matches > 0
	if j.standsAlone(id.Side) && (j.Mark != nil || k.Matches == 0) {
		wanted = k.Copies
	}
	if marked != k.Marked {
		j.emitAlone(id, &k, 0, out)
		k.Marked = marked
	}
	if j.emitAlone(id, &k, wanted, out); k.Copies == 0 {
		j.kept[id.Side].Delete(out, id.Hash)
	} else {
		j.kept[id.Side].Set(out, id.Hash, k)
	}
}

// emitAlone emits or revokes copies of a row by itself, until there are that many. It overwrites both sides.
func (j *join) emitAlone(id sidedHash, k *kept, to int64, out *out) {
	if to == k.Alone {
		return
	}
	decode(j.sides[id.Side], k.Row)
	j.alone(id.Side, k.Marked)
	for rows, n := j.rowsTo(to > k.Alone, out), min(to, k.Alone); n < max(to, k.Alone); n++ {
		emitChanged(rows, fmt.Sprint(id.Side, copyName(id.Hash, n)), to > k.Alone, out)
	}
	k.Alone = to
}

// rowsTo returns the rows to add or to revoke. One that fails was set aside when it was added.
func (j *join) rowsTo(add bool, out *out) []tuple.Row {
	if add {
		return j.rows(out)
	}
	rows, _ := j.run()
	return rows
}

func copyName(hash rowHash, n int64) string { return string(tuple.SortKey(hash[:]).WithInts(n)) }

func emitChanged(rows []tuple.Row, name string, added bool, out *out) {
	id, c := out.Identity(timeless).With(name), topology.Change{Start: tuple.Timeless, End: tuple.Timeless}
	if !added {
		c.Kind, c.Revision = topology.Revoked, 1
	}
	for i := range rows {
		c.ID = id.Nth(i)
		out.EmitChange(&rows[i], c, nil)
	}
}
