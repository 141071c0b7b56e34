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
}

// uncounted is the count of a position that came from a group, until the stream's end is reached.
const uncounted = -1

func (p position) String() string { return fmt.Sprint(p.id, " ", p.passed) }

func parsePosition(text string) position {
	p := position{passed: uncounted}
	_, _ = fmt.Sscan(text, &p.id, &p.passed) // Redis refuses an id that is none
	return p
}

func (p *position) pass(id string, info *redis.XInfoStream) {
	if p.id = id; id == info.LastGeneratedID {
		p.passed = info.EntriesAdded
	} else if p.passed != uncounted {
		p.passed++
	}
}

// passRemoved reports the entries, if any, that left the stream unread. Before Redis 7, EntriesAdded is always 0.
func (p *position) passRemoved(stream string, info *redis.XInfoStream) error {
	if p.passed > info.EntriesAdded { // the stream was made anew
		p.passed = 0
	}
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
