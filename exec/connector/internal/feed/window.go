package feed

// mostWaiting records behind the oldest that has not been acked make reading pause.
const mostWaiting = 1 << 18

// window holds records until they and all before them are acked. Ids count up in order of reading,
// so a position only ever moves past an unbroken run of acked records.
type window[V, O any] struct {
	form Form[V, O]
	// records[0] has the id first. One that is acked becomes silent. They are a part of memory.
	records, memory []Record[V]
	first, unsent   uint64
	// passed is the last record to have left, until its position is in moved.
	passed *Record[V]
	moved  map[string]string
}

func (w *window[V, O]) next() uint64 { return w.first + uint64(len(w.records)) }
func (w *window[V, O]) full() bool   { return len(w.records) >= mostWaiting }

func (w *window[V, O]) add(records []Record[V]) {
	if size := len(w.records) + len(records); size > cap(w.records) {
		w.makeRoom(size)
	}
	w.records = append(w.records, records...)
	w.advance()
}

// makeRoom moves the records to the start of memory that has room for two to eight times that many.
func (w *window[V, O]) makeRoom(size int) {
	if w.passed != nil {
		w.notePassed()
	}
	if len(w.memory) < 2*size || len(w.memory) > 8*size {
		w.memory = make([]Record[V], 3*size)
	}
	w.records = w.memory[:copy(w.memory, w.records)]
	clear(w.memory[len(w.records):])
}

func (w *window[V, O]) unacked(id uint64) *Record[V] {
	if id < w.first || id >= w.next() || w.records[id-w.first].Silent {
		return nil
	}
	return &w.records[id-w.first]
}

func (w *window[V, O]) ack(id uint64) {
	if r := w.unacked(id); r != nil {
		w.form.Release(&r.Value)
		r.Silent = true
		w.advance()
	}
}

func (w *window[V, O]) advance() {
	gone := 0
	for ; gone < len(w.records) && w.records[gone].Silent; gone++ {
		if w.passed != nil && w.passed.Partition != w.records[gone].Partition {
			w.notePassed()
		}
		w.passed = &w.records[gone]
	}
	w.records, w.first = w.records[gone:], w.first+uint64(gone)
}

func (w *window[V, O]) notePassed() {
	if w.moved == nil {
		w.moved = map[string]string{}
	}
	w.moved[w.passed.Partition], w.passed = w.form.Position(w.passed), nil
}

func (w *window[V, O]) takeMoved() (moved map[string]string) {
	if w.passed != nil {
		w.notePassed()
	}
	moved, w.moved = w.moved, nil
	return moved
}
