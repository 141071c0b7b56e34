package kafka

import (
	"context"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
)

// unbounded is the stop of a partition that has none, or whose stop is not known yet.
const unbounded = math.MaxInt64

// endGrace is how long after Until a record from before it may still arrive at a partition that has had no later one.
const endGrace = 5 * time.Second

// named gives a start or an end as the option would.
func named(latest bool, at time.Time, unset string) string {
	switch {
	case latest:
		return "latest"
	case at.IsZero():
		return unset
	}
	return at.UTC().Format(time.RFC3339Nano)
}

// end is "" for a spout that never ends.
func (o SpoutOptions) end() string { return named(o.UntilLatest, o.Until, "") }

// rereads reports whether the options give a range of the past, which has nothing to do with where a group is.
func (o SpoutOptions) rereads() bool { return !o.Since.IsZero() && o.end() != "" }

// endIsDue reports whether the brokers can tell where each partition stops.
func (r *reader) endIsDue() bool {
	return r.UntilLatest || !r.Until.IsZero() && time.Since(r.Until) > endGrace
}

// A stop is saved as a position of its own, so that it is the same after a failure. It holds for one end and one topic.
func (p *partition) stopKey() string { return p.key + "/end" }

func (r *reader) savedStop(p *partition) int64 {
	offset, rest, ok := parsePosition(string(r.saved[p.stopKey()]))
	if id, end, _ := strings.Cut(rest, " "); !ok || end != r.end() || madeAnew(id, p.topicID) {
		return unbounded
	}
	return offset
}

// stopAt has a partition end before an offset, and returns the record that saves that.
func (r *reader) stopAt(p *partition, offset int64) entry {
	p.stop = offset
	return entry{Partition: p.stopKey(), After: strconv.FormatInt(offset, 10) + " " + p.topicID + " " + r.end(), Silent: true}
}

// findStops asks the brokers for the stops that a topic's partitions lack. For a time that is the first record from then on,
// where a start at that time would begin, so two ranges that meet have each record once.
func (r *reader) findStops(ctx context.Context, records []entry, topic string) (_ []entry, err error) {
	var stops kadm.ListedOffsets
	for _, p := range r.partitions {
		switch {
		case p.topic != topic || p.stop != unbounded || !r.endIsDue():
			continue
		case stops != nil:
		case r.UntilLatest:
			stops, err = r.admin.ListCommittedOffsets(ctx, topic)
		default:
			stops, err = r.admin.ListOffsetsAfterMilli(ctx, r.Until.UnixMilli(), topic)
		}
		if err != nil {
			return records, err
		}
		found, ok := stops.Lookup(topic, p.number)
		if !ok || found.Err != nil || found.Offset < 0 {
			return records, fmt.Errorf("partition %d has no leader yet", p.number)
		}
		records = append(records, r.stopAt(p, found.Offset))
	}
	return records, nil
}

// finish stops fetching the partitions that are at their stop, and reports whether the task has no more to read.
func (r *reader) finish() (ended bool) {
	ended = r.absent == "" && (r.endIsDue() || len(r.partitions) > 0)
	for _, p := range r.partitions {
		if p.next < p.stop {
			ended = false
		} else if !p.finished {
			p.finished = true
			r.consumer.RemoveConsumePartitions(map[string][]int32{p.topic: {p.number}})
		}
	}
	return ended
}
