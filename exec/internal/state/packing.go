package state

func (t *cells[C]) cellBytes() int {
	if t.lacking == nil {
		return t.bytes - t.packed.bytes
	}
	return t.bytes - t.packed.bytes - t.lacking.bytes
}

// packUnused is called between steps.
func (t *cells[C]) packUnused() {
	most, step := t.scope.Budget/4, t.scope.Budget/32
	if _, packs := t.form.(packer[C]); !packs || t.cellBytes() <= max(most, t.unpacked+step) {
		return
	}
	t.byKey.evict(func() bool { return t.cellBytes() <= most-step }, func(r ref[C]) bool {
		goes := !t.pinned(r) && (t.vacant(r) || t.pack(r))
		if goes {
			t.forget(r)
		}
		return goes
	})
	t.unpacked = t.cellBytes()
}

// pack reports whether packed has taken a cell's value. It leaves room for the filter that a loss would need.
func (t *cells[C]) pack(r ref[C]) bool {
	s := t.scope
	form, packs := t.form.(packer[C])
	if !packs {
		return false
	}
	stored := form.pack(s.value[:0], r)
	if stored == nil {
		return false
	}
	before, spare := t.packed.bytes, s.Budget*7/8-s.cached
	s.value = stored
	took := t.packed.put(t.byKey.keyOf(r), stored, spare)
	t.grow(t.packed.bytes - before)
	return took
}

// unpack returns a new cell for a key that packed has, and otherwise none.
func (t *cells[C]) unpack(key string) (r ref[C]) {
	if stored := t.packed.take(t.scope.value[:0], key); stored != nil {
		r, t.scope.value = t.add(key), stored
		t.check(t.form.load(r, nil, stored))
	}
	return r
}
