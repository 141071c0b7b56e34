package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"strconv"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/connector/internal/feed"
)

// discover starts on the partitions that are new to this task. Its records save where each begins, even after an error.
func (r *reader) discover(ctx context.Context) (records []entry, _ error) {
	ctx, cancel := context.WithTimeout(ctx, discoverTime)
	defer cancel()
	metadata, err := r.admin.Metadata(ctx, r.Topics...)
	if err != nil {
		return nil, fmt.Errorf("ask Kafka for its topics: %w", err)
	}
	r.absent = ""
	for _, name := range r.Topics {
		topic := metadata.Topics[name]
		if errors.Is(topic.Err, kerr.UnknownTopicOrPartition) {
			r.absent = name
		} else if topic.Err != nil {
			return records, fmt.Errorf("topic %s: %w", name, topic.Err)
		}
		records = r.found(records, name, len(topic.Partitions))
		if topic.Err != nil {
			continue
		}
		if records, err = r.assign(ctx, records, topic); err == nil {
			records, err = r.findStops(ctx, records, name)
		}
		if err != nil {
			return records, fmt.Errorf("find the offsets of topic %s: %w", name, err)
		}
	}
	return records, nil
}

// found notes how many partitions a topic had at the very first start. The owner of the first one saves that.
func (r *reader) found(records []entry, topic string, count int) []entry {
	if _, known := r.founding[topic]; known {
		return records
	}
	key := topic + "/founding"
	if saved, err := strconv.Atoi(string(r.saved[key])); err == nil {
		count = saved
	} else if feed.Owns(r.task, topic, 0) {
		records = append(records, entry{Partition: key, After: strconv.Itoa(count), Silent: true})
	}
	r.founding[topic] = count
	return records
}

func (r *reader) assign(ctx context.Context, records []entry, topic kadm.TopicDetail) ([]entry, error) {
	name, id := topic.Topic, topic.ID.String()
	if id == noTopicID { // during an upgrade only some brokers give it
		id = cmp.Or(r.ids[name], id)
	}
	if earlier := r.ids[name]; earlier != "" && earlier != id {
		r.consumer.PurgeTopicsFromClient(name)
		maps.DeleteFunc(r.partitions, func(key string, p *partition) bool {
			if p.topic == name {
				r.saved[key] = []byte(position(p.next, p.topicID))
			}
			return p.topic == name
		})
	}
	r.ids[name] = id
	var fresh []*partition
	for _, number := range topic.Partitions.Numbers() {
		if key := partitionKey(name, number); r.partitions[key] == nil && feed.Owns(r.task, name, int(number)) {
			fresh = append(fresh, &partition{key: key, topic: name, topicID: id, number: number})
		}
	}
	if len(fresh) == 0 {
		return records, nil
	}
	known, err := r.offsets(ctx, name)
	for _, p := range fresh {
		if err != nil {
			break
		}
		var b beginnings
		if b, p.end, err = known.of(p); err != nil {
			break
		}
		b.saved, b.later = string(r.saved[p.key]), int(p.number) >= r.founding[name]
		p.stop = r.savedStop(p)
		offset, from, flaw := b.begin(id)
		r.task.Log().Info("reading "+p.key+" from "+from, "offset", offset)
		begun := p.step(offset)
		if flaw != nil {
			begun = p.report(offset, fmt.Errorf("%w, so %s is read from %s", flaw, p.key, from))
		}
		records = p.passRemoved(append(records, begun), b.first)
		r.partitions[p.key] = p
		r.consumer.AddConsumePartitions(map[string]map[int32]kgo.Offset{name: {p.number: kgo.NewOffset().At(p.next)}})
	}
	return records, err
}

// topicOffsets is what the brokers say of a topic. Chosen is nil unless the option start chooses.
type topicOffsets struct {
	first, committed, end, chosen kadm.ListedOffsets
	group                         kadm.OffsetResponses
}

func (r *reader) offsets(ctx context.Context, topic string) (o topicOffsets, err error) {
	if o.first, err = r.admin.ListStartOffsets(ctx, topic); err != nil {
		return o, err
	}
	if o.committed, err = r.admin.ListCommittedOffsets(ctx, topic); err != nil {
		return o, err
	}
	if r.Group != "" && !r.rereads() && r.saved[conf.Restarted] == nil {
		if o.group, err = r.admin.FetchOffsets(ctx, r.Group); err != nil && !errors.Is(err, kerr.GroupIDNotFound) {
			return o, err
		}
	}
	// After the group's offsets, which could otherwise have moved past these.
	if o.end, err = r.admin.ListEndOffsets(ctx, topic); err != nil {
		return o, err
	}
	if r.Latest {
		o.chosen = o.committed
	} else if !r.Since.IsZero() {
		o.chosen, err = r.admin.ListOffsetsAfterMilli(ctx, r.Since.UnixMilli(), topic)
	}
	return o, err
}

func (o topicOffsets) of(p *partition) (b beginnings, end int64, err error) {
	lookUp := func(listed kadm.ListedOffsets) int64 {
		found, ok := listed.Lookup(p.topic, p.number)
		if listed == nil {
			return -1
		} else if !ok || found.Err != nil {
			err = errors.Join(fmt.Errorf("partition %d has no leader yet", p.number), found.Err)
		}
		return found.Offset
	}
	b = beginnings{first: lookUp(o.first), chosen: lookUp(o.chosen), end: lookUp(o.end), group: -1}
	end = lookUp(o.committed)
	if committed, ok := o.group.Lookup(p.topic, p.number); ok {
		b.group, err = committed.At, errors.Join(err, committed.Err)
	}
	return b, end, err
}
