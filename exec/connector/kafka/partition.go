package kafka

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

// partition is one that this task reads. Its position is the next offset, a space, and its topic's id,
// which tells a topic from an earlier one of the same name.
type partition struct {
	key, topic, topicID string
	number              int32
	next, end           int64
	// stop is the first offset that is not to be read. Finished means that it is no longer fetched.
	stop     int64
	finished bool
}

// left is how many offsets are known to be there to read.
func (p *partition) left() int64 { return max(min(p.end, p.stop)-p.next, 0) }

func partitionKey(topic string, number int32) string { return topic + "/" + strconv.Itoa(int(number)) }

func parsePosition(position string) (offset int64, topicID string, ok bool) {
	number, topicID, _ := strings.Cut(position, " ")
	offset, err := strconv.ParseInt(number, 10, 64)
	return offset, topicID, err == nil
}

// step moves the partition on, with a record that is silent until it is given a value.
func (p *partition) step(next int64) entry {
	p.next = next
	return entry{Partition: p.key, After: p.topicID, Value: fetched{next: next, inPartition: true}, Silent: true}
}

func (p *partition) report(next int64, cause error) entry {
	at := &kgo.Record{Topic: p.topic, Partition: p.number, Offset: p.next}
	step := p.step(next)
	step.Value.record, step.Silent, step.Flaw = at, false, cause
	return step
}

// passRemoved reports the records, if any, that the broker removed from before start while they were unread.
func (p *partition) passRemoved(records []entry, start int64) []entry {
	if start = min(start, p.stop); start <= p.next {
		return records
	}
	return append(records, p.report(start, fmt.Errorf("offsets %d to %d of %s were removed by retention before gale read them", p.next, start-1, p.key)))
}

func offsetsOf(positions map[string]string) (offsets kadm.Offsets) {
	for key, position := range positions {
		topic, part, _ := strings.Cut(key, "/")
		number, err := strconv.ParseInt(part, 10, 32)
		if offset, _, ok := parsePosition(position); ok && err == nil {
			offsets.AddOffset(topic, int32(number), offset, -1)
		}
	}
	return offsets
}

// noTopicID is what a broker gives that is too old to have ids.
var noTopicID = kadm.TopicID{}.String()

// madeAnew reports whether two ids prove that a topic is not the one that had its name.
func madeAnew(earlier, id string) bool {
	return earlier != id && earlier != noTopicID && id != noTopicID
}

// beginnings is what is known of where a partition could start. An offset that is not known is negative.
type beginnings struct {
	saved                string
	group, chosen, first int64
	// end is the offset of the next record to be written.
	end int64
	// later means that the partition came after the spout's very first start.
	later bool
}

// begin chooses an offset, which retention may have passed, and says why. Flaw tells of one that the partition does not have.
func (b beginnings) begin(topicID string) (offset int64, from string, flaw error) {
	offset, from = b.group, "the group's committed offset"
	if saved, savedID, ok := parsePosition(b.saved); ok && madeAnew(savedID, topicID) {
		return b.first, "its beginning, because the topic was made anew", nil
	} else if ok {
		offset, from = saved, "gale's saved position"
	}
	if offset > b.end {
		flaw = fmt.Errorf("%s is %d, which is past the partition's end at %d", from, offset, b.end)
	} else if offset >= 0 {
		return offset, from, nil
	}
	if b.chosen >= 0 && !b.later {
		return b.chosen, "the option start", flaw
	}
	return b.first, "its beginning", flaw
}
