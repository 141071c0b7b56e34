package store

import (
	"bytes"
	"slices"

	"github.com/gale/gale/exec/control"
)

const partCount = 128

// partition gathers changes for a sort. Once they are many it deals them into ranges of keys, each of which then fits the CPU's cache.
type partition struct {
	// sampled is how many bytes it takes to choose the ranges, and expected about how many will come in all.
	sampled, expected int
	size              int
	sample            control.Entries
	// firsts has the first eight bytes of the least key of each part.
	firsts  [partCount]uint64
	parts   []control.Entries
	deleted []bounds
}

func (p *partition) add(changes control.Entries) {
	if p.size += len(changes); p.parts != nil {
		p.deal(changes)
	} else if p.sample = append(p.sample, changes...); p.size >= p.sampled && p.expected >= 2*p.size {
		p.chooseRanges()
		p.deal(p.sample)
		p.sample = nil
	}
}

func (p *partition) chooseRanges() {
	var keys []uint64
	for key := range p.sample.All() {
		keys = append(keys, digitsOf(key, 0))
	}
	slices.Sort(keys)
	p.parts = make([]control.Entries, partCount)
	for i := 1; i < partCount && len(keys) > 0; i++ {
		p.firsts[i] = keys[i*len(keys)/partCount]
	}
}

func (p *partition) partOf(key []byte) (part uint) {
	digits := digitsOf(key, 0)
	for step := uint(partCount / 2); step > 0; step /= 2 {
		var further uint
		if p.firsts[(part+step)%partCount] <= digits {
			further = 1
		}
		part += step & -further // with no branch, which the CPU could not guess
	}
	return part
}

func (p *partition) deal(changes control.Entries) {
	for key, value, rest, ok := changes.First(); ok; key, value, rest, ok = changes.First() {
		entry := changes[:len(changes)-len(rest)]
		if changes = rest; len(key) > 0 {
			p.put(p.partOf(key), entry)
		} else if from, to, is := control.DeletedRange(key, value); is {
			p.deleted = append(p.deleted, bounds{bytes.Clone(from), bytes.Clone(to)})
			for part := p.partOf(from); part <= p.partOf(to); part++ {
				p.put(part, entry)
			}
		}
	}
}

func (p *partition) put(part uint, entry []byte) {
	if p.parts[part] == nil {
		p.parts[part] = make(control.Entries, 0, p.expected/partCount*9/8)
	}
	p.parts[part] = append(p.parts[part], entry...)
}

// sorted returns all as one run, and ends the partition's use.
func (p *partition) sorted() run {
	if p.parts == nil {
		return sorted(p.sample)
	}
	var s sorter
	all, done := run{deleted: p.deleted}, 0
	for i, part := range p.parts {
		starts := s.sort(part).starts
		if p.parts[i], done = nil, done+len(part); cap(all.entries)-len(all.entries) < len(part) && done > len(part) {
			// The parts so far show what share of the changes is kept.
			growth := max(float64(p.size)/float64(done-len(part))*1.05-1, 0)
			all.entries = slices.Grow(all.entries, int(float64(len(all.entries))*growth)+len(part))
			all.starts = slices.Grow(all.starts, int(float64(len(all.starts))*growth))
		}
		for _, start := range starts {
			_, _, rest, _ := part[start:].First()
			all.starts, all.entries = append(all.starts, uint32(len(all.entries))), append(all.entries, part[start:len(part)-len(rest)]...)
		}
	}
	return all
}
