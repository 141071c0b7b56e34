package redis

import (
	"cmp"
	"fmt"
	"math"

	"github.com/redis/go-redis/v9"
)

// position is the id of the last entry read, and how many entries the stream had been given up to that one.
// Ids have gaps, so only the count can tell that an entry is missing.
type position struct {
	id     string
	passed int64
	// A stream has no identity, so two entries tell it from a later one under the same key: sum is that of
	// the last entry read, and first is the oldest that the stream had then. A sum of 0 is not known.
	sum      uint64
	firstID  string
	firstSum uint64
}

// origin is the id before all others.
const origin = "0-0"

// uncounted is the count of a position that came from a group, until the stream's end is reached.
const uncounted = -1

func (p position) String() string {
	return fmt.Sprintf("%s %d %d %s %d", p.id, p.passed, p.sum, cmp.Or(p.firstID, origin), p.firstSum)
}

func parsePosition(text string) position {
	p := position{passed: uncounted}
	_, _ = fmt.Sscan(text, &p.id, &p.passed, &p.sum, &p.firstID, &p.firstSum) // the last three may be missing, and Redis refuses an id that is none
	return p
}

func (p *position) pass(e entry, s *snapshot) {
	p.id, p.sum, p.firstID, p.firstSum = e.id, e.sum(), s.first.id, s.firstSum
	if e.id == s.LastGeneratedID {
		p.passed = s.EntriesAdded
	} else if p.passed != uncounted {
		p.passed++
	}
}

// rewind moves the position back, and says why, if the stream is not the one that was read up to it. A deleted stream is nil.
func (p *position) rewind(s *snapshot) (anew bool, loss error) {
	if p.id == origin {
		if s == nil || p.passed > s.EntriesAdded {
			p.passed = 0
		}
		return false, nil
	}
	if s == nil {
		*p = position{id: origin}
		return true, nil
	}
	shorter := compareIDs(s.LastGeneratedID, p.id) < 0
	sameFirst := p.firstSum != 0 && s.firstSum == p.firstSum
	switch {
	case shorter && p.passed == uncounted && p.firstSum == 0: // a group may start at a time that no entry has reached
	case shorter && sameFirst: // a replica that was behind has taken over, or the server has lost its last writes
		loss = fmt.Errorf("has lost its entries after %s, which gale had read up to %s; it is read on from there", s.LastGeneratedID, p.id)
		p.id, p.passed, p.sum = s.LastGeneratedID, s.EntriesAdded, 0
	case shorter || p.contradicts(s):
		*p, anew = position{id: origin}, true
	default:
		if p.passed > s.EntriesAdded {
			p.passed = uncounted
		}
		if p.firstSum == 0 {
			p.firstID, p.firstSum = s.first.id, s.firstSum
		}
	}
	return anew, loss
}

// contradicts reports whether no adding or removing of entries could have made this stream of the one that was read.
func (p position) contradicts(s *snapshot) bool {
	hasLast := p.sum != 0 && s.current.id == p.id
	switch {
	case hasLast && s.current.sum() != p.sum:
		return true
	case p.firstSum == 0 || s.Length == 0 || s.firstSum == p.firstSum:
		return false
	}
	// Only a removal changes the first entry, and then to a later one. An upgrade to Redis 7 forgets the removals before it.
	return compareIDs(s.first.id, p.firstID) <= 0 || s.EntriesAdded == s.Length && !hasLast
}

// passRemoved reports the entries, if any, that left the stream unread. Before Redis 7, EntriesAdded is always 0.
func (p *position) passRemoved(stream string, info *redis.XInfoStream) error {
	removed, gapEnd := info.EntriesAdded-info.Length, info.LastGeneratedID
	if info.Length > 0 {
		gapEnd = before(info.FirstEntry.ID)
	}
	if removed <= max(0, p.passed) || compareIDs(p.id, gapEnd) >= 0 {
		return nil
	}
	passed := p.passed
	if p.passed = removed; passed == uncounted {
		return fmt.Errorf("%s was trimmed past the group's position, so entries after %s may have been removed before gale read them", stream, p.id)
	}
	return fmt.Errorf("%d of the entries of %s after %s were trimmed or deleted before gale read them", removed-passed, stream, p.id)
}

func splitID(id string) (millis, sequence uint64) {
	_, _ = fmt.Sscanf(id, "%d-%d", &millis, &sequence) // Redis gave it
	return millis, sequence
}

func compareIDs(a, b string) int {
	aMillis, aSequence := splitID(a)
	bMillis, bSequence := splitID(b)
	return cmp.Or(cmp.Compare(aMillis, bMillis), cmp.Compare(aSequence, bSequence))
}

// before returns the highest id below one that Redis gave.
func before(id string) string {
	millis, sequence := splitID(id)
	if sequence > 0 {
		return fmt.Sprintf("%d-%d", millis, sequence-1)
	}
	return fmt.Sprintf("%d-%d", millis-1, uint64(math.MaxUint64))
}
