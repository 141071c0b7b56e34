package state

// evict offers cells to goes, which returns whether to remove one, until that is enough or none goes.
// Those that were used since the last offer are passed over once, as by the clock algorithm.
func (x *index[C]) evict(enough func() bool, goes func(ref[C]) bool) {
	for fruitless := 0; fruitless < 2*len(x.segments) && !enough(); fruitless++ {
		x.turn = (x.turn + 1) % len(x.segments)
		left := int(x.segments[x.turn].count)/8 + 1
		removed := x.sweep(x.turn, func(r ref[C]) (remove, stop bool) {
			if r.flags&used != 0 {
				r.flags &^= used
			} else if remove = goes(r); remove {
				left--
			}
			return remove, left == 0 || enough()
		})
		if removed {
			fruitless = -1
		}
	}
}

// removeIf offers every cell.
func (x *index[C]) removeIf(goes func(ref[C]) bool) {
	for i := range x.segments {
		x.sweep(i, func(r ref[C]) (remove, stop bool) { return goes(r), false })
	}
}

// sweep goes once at most round a segment's cells, from where it last stopped. It reports whether it removed any.
func (x *index[C]) sweep(i int, visit func(ref[C]) (remove, stop bool)) (removed bool) {
	s := &x.segments[i]
	before, texts := s.count, 0
	for left, stop := s.made, false; left > 0 && !stop; left-- {
		if s.hand++; s.hand >= s.made {
			s.hand = 0
		}
		r := ref[C]{s.at(s.hand), handle(uint32(i)<<numberBits | s.hand)}
		remove := false
		if r.key.form() != freeCell {
			remove, stop = visit(r)
		}
		if !remove {
			continue
		}
		if r.key.form() == longKey {
			texts += len(s.keyOf(&r.key))
		}
		x.setNote(r.handle, note{})
		*r.cell = cell[C]{}
		r.key.set(uint64(s.free), freeCell<<24)
		s.free, s.count, x.count = s.hand+1, s.count-1, x.count-1
	}
	switch {
	case s.count == before:
		return false
	case s.count == 0:
		*s = segment[C]{}
		return true
	case texts > 0:
		s.packTexts()
	}
	places := len(s.places.items)
	if fewer := placesFor(int(s.count) * 3 / 2); fewer < places/2 {
		places = fewer
	}
	s.rebuild(places)
	return true
}

// packTexts leaves out those of removed cells.
func (s *segment[C]) packTexts() {
	old := segment[C]{texts: s.texts}
	s.texts, s.textSize = newBlock[byte](s.textSize), 0
	for number := range s.made {
		if k := &s.at(number).key; k.form() == longKey {
			k.set(s.addText(old.keyOf(k)), k.high())
		}
	}
	old.texts.free()
}
