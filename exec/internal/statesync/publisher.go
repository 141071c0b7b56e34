package statesync

import "slices"

const (
	pageBytes = 256 << 10
	// maxRemovals bounds the removals kept for a subscriber that is away. Past it, its next round is full.
	maxRemovals = 1 << 16
)

// Record is an encoded tuple, with the tasks that should have it.
type Record struct {
	Encoded string
	Tasks   []int
}

// Publisher is one start of one task of a state spout.
type Publisher struct {
	newToken func() Token
	records  map[string]Record
	bytes    int
	feeds    map[int]*feed
	version  uint64
	// owing counts, by id, the feeds that lack its latest change.
	owing   map[string]int
	reached func(id string, removed bool)
}

// feed is what a publisher knows of one subscriber.
type feed struct {
	// owed has the version of each change that the subscriber has not confirmed.
	owed map[string]uint64
	// at is the last page that it has confirmed, if it has asked at all. Sent is the page in flight.
	at          Token
	asked, full bool
	sent        *Page
	// rest is what has yet to be sent of the round that was frozen at a version.
	rest   []Change
	frozen uint64
}

// NewPublisher returns one with no records. It calls reached once every task that should have a change has applied it.
func NewPublisher(subscribers []int, newToken func() Token, reached func(id string, removed bool)) *Publisher {
	p := &Publisher{newToken: newToken, records: map[string]Record{}, feeds: map[int]*feed{}, owing: map[string]int{}, reached: reached}
	for _, task := range subscribers {
		p.feeds[task] = &feed{owed: map[string]uint64{}}
	}
	return p
}

// Bytes returns the size of all the ids and records.
func (p *Publisher) Bytes() int { return p.bytes }

// Apply takes changes, of which a nil one removes its record. If they are a listing, it removes all other records too.
func (p *Publisher) Apply(changes map[string]*Record, listing bool) {
	if p.version++; listing {
		for id := range p.records {
			if _, listed := changes[id]; !listed {
				p.change(id, nil)
			}
		}
	}
	for id, record := range changes {
		p.change(id, record)
	}
	for _, f := range p.feeds {
		if len(f.owed) > len(p.records)+maxRemovals {
			p.forgetRemovals(f)
		}
	}
}

func (p *Publisher) change(id string, record *Record) {
	old, had := p.records[id]
	if record == nil && !had || record != nil && had && record.Encoded == old.Encoded && slices.Equal(record.Tasks, old.Tasks) {
		return
	}
	if delete(p.records, id); had {
		p.bytes -= len(id) + len(old.Encoded)
		p.owe(id, old.Tasks)
	}
	if record != nil {
		p.records[id], p.bytes = *record, p.bytes+len(id)+len(record.Encoded)
		p.owe(id, record.Tasks)
	}
	if p.owing[id] == 0 {
		p.reached(id, record == nil)
	}
}

func (p *Publisher) owe(id string, tasks []int) {
	for _, task := range tasks {
		if p.feeds[task].owed[id] == 0 {
			p.owing[id]++
		}
		p.feeds[task].owed[id] = p.version
	}
}

// forgetRemovals gives up on ever saying that those have reached their tasks.
func (p *Publisher) forgetRemovals(behind *feed) {
	for id := range behind.owed {
		if _, exists := p.records[id]; exists {
			continue
		}
		delete(p.owing, id)
		for _, f := range p.feeds {
			if f.owed[id] != 0 {
				delete(f.owed, id)
				f.full = true
			}
		}
	}
}

// Want takes a subscriber's word of the last page that it took. It returns a page that must be sent again, if any.
func (p *Publisher) Want(task int, after Token) (again *Page) {
	switch f := p.feeds[task]; {
	case f == nil:
	case f.asked && after == f.at:
		return f.sent
	case f.sent == nil || after != f.sent.Token:
		f.at, f.asked, f.full, f.sent, f.rest = after, true, true, nil, nil
	default:
		if f.sent.Last {
			p.confirm(f)
		}
		f.at, f.sent = after, nil
	}
	return nil
}

func (p *Publisher) confirm(f *feed) {
	later := map[string]uint64{} // a new map, or each round would walk one as large as the largest ever was
	for id, version := range f.owed {
		if version > f.frozen {
			later[id] = version
		} else if p.owing[id]--; p.owing[id] == 0 {
			delete(p.owing, id)
			_, exists := p.records[id]
			p.reached(id, !exists)
		}
	}
	f.owed = later
}

// Next returns a page to send to a subscriber, if there is news and it is ready for some.
func (p *Publisher) Next(task int) *Page {
	f := p.feeds[task]
	if !f.asked || f.sent != nil || len(f.rest)+len(f.owed) == 0 && !f.full {
		return nil
	}
	page := &Page{After: f.at, Token: p.newToken()}
	if len(f.rest) == 0 {
		page.First, page.Full = true, f.full
		p.freeze(task, f)
	}
	count := 0
	for size := 0; count < len(f.rest) && size < pageBytes; count++ {
		size += len(f.rest[count].ID) + len(f.rest[count].Record) + 3
	}
	if page.Changes, f.rest = f.rest[:count], f.rest[count:]; len(f.rest) == 0 {
		page.Last, f.rest = true, nil
	}
	f.sent = page
	return page
}

func (p *Publisher) freeze(task int, f *feed) {
	if f.frozen = p.version; f.full {
		f.full = false
		for id, record := range p.records {
			if slices.Contains(record.Tasks, task) {
				f.rest = append(f.rest, Change{ID: id, Record: record.Encoded})
			}
		}
		return
	}
	for id := range f.owed {
		if record := p.records[id]; slices.Contains(record.Tasks, task) {
			f.rest = append(f.rest, Change{ID: id, Record: record.Encoded})
		} else {
			f.rest = append(f.rest, Change{ID: id, Removed: true})
		}
	}
}
