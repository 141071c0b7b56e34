package statesync

// Share is what one start of a subscriber has from the tasks of one state spout.
type Share struct{ sources []source }

type source struct {
	at      Token
	records map[string]string
	// staged is the round so far.
	staged       []Change
	full, synced bool
}

// NewShare returns an empty share of a spout with that many tasks, which are numbered from 0.
func NewShare(publishers int, start Token) *Share {
	s := &Share{sources: make([]source, publishers)}
	for i := range s.sources {
		s.sources[i] = source{at: start, records: map[string]string{}}
	}
	return s
}

// At returns the last page taken from a publisher.
func (s *Share) At(publisher int) Token { return s.sources[publisher].at }

// Complete reports whether every publisher has given all that it has.
func (s *Share) Complete() bool {
	for i := range s.sources {
		if !s.sources[i].synced {
			return false
		}
	}
	return true
}

// Take reports whether a page is the next from its publisher. If it ends a round, it returns what that has changed.
func (s *Share) Take(publisher int, page Page) (changes []Change, taken bool) {
	from := &s.sources[publisher]
	if page.After != from.at {
		return nil, false
	}
	if from.at = page.Token; page.First {
		from.staged, from.full = nil, page.Full
	}
	if from.staged = append(from.staged, page.Changes...); !page.Last {
		return nil, true
	}
	round := from.staged
	if from.staged, from.synced = nil, true; from.full {
		round = append(from.unlisted(round), round...)
	}
	for _, c := range round {
		if record, had := from.records[c.ID]; c.Removed && had {
			delete(from.records, c.ID)
			changes = append(changes, s.afterRemoving(c.ID))
		} else if !c.Removed && (!had || record != c.Record) {
			from.records[c.ID] = c.Record
			changes = append(changes, c)
		}
	}
	return changes, true
}

func (from *source) unlisted(listing []Change) (removals []Change) {
	if len(from.records) == 0 {
		return nil
	}
	listed := make(map[string]bool, len(listing))
	for _, c := range listing {
		listed[c.ID] = true
	}
	for id := range from.records {
		if !listed[id] {
			removals = append(removals, Change{ID: id, Removed: true})
		}
	}
	return removals
}

// afterRemoving keeps a record that has passed to another publisher, whose word may have come first.
func (s *Share) afterRemoving(id string) Change {
	for i := range s.sources {
		if record, has := s.sources[i].records[id]; has {
			return Change{ID: id, Record: record}
		}
	}
	return Change{ID: id, Removed: true}
}
