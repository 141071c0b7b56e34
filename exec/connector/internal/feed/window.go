package feed

// mostWaiting records behind the oldest that has not been acked make reading pause.
const mostWaiting = 1 << 18

// window holds records until they and all before them are acked. Ids count up in order of reading,
// so a position only ever moves past an unbroken run of acked records.
type window[O any] struct {
	// records[0] has the id first. One that is acked becomes silent.
	records       []Record[O]
	first, unsent uint64
	moved         map[string]string
}

func (w *window[O]) next() uint64 { return w.first + uint64(len(w.records)) }
func (w *window[O]) full() bool   { return len(w.records) >= mostWaiting }

func (w *window[O]) add(records []Record[O]) {
	if len(w.records) == 0 {
		w.records = records
	} else {
		w.records = append(w.records, records...)
	}
	w.advance()
}

func (w *window[O]) unacked(id uint64) *Record[O] {
	if id < w.first || id >= w.next() || w.records[id-w.first].Silent {
		return nil
	}
	return &w.records[id-w.first]
}

func (w *window[O]) ack(id uint64) {
	if r := w.unacked(id); r != nil {
		*r = Record[O]{Partition: r.Partition, After: r.After, Silent: true}
		w.advance()
	}
}

func (w *window[O]) advance() {
	if w.moved == nil {
		w.moved = map[string]string{}
	}
	for ; len(w.records) > 0 && w.records[0].Silent; w.records, w.first = w.records[1:], w.first+1 {
		w.moved[w.records[0].Partition] = w.records[0].After
	}
}

func (w *window[O]) takeMoved() (moved map[string]string) {
	moved, w.moved = w.moved, nil
	return moved
}
