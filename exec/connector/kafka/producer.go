package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
)

// producer writes pieces. With a transactional id, each piece and its mark are one Kafka transaction, which is never resumed:
// gale keeps the output until it is written, so one that timed out or was fenced is just made again.
//
// Its mark is read after it has fenced the id's earlier producers, and only it can move that until it is fenced in turn.
// So a producer must not be used after an outage, when it no longer knows its mark.
type producer struct {
	client *kgo.Client
	id     string
	marks  string
	mark   mark
	// search is nil once the mark is known.
	search *search
}

func newProducer(ctx context.Context, o BoltOptions, id string, timeout time.Duration) (p *producer, err error) {
	p = &producer{id: id, marks: o.Marks}
	options := []kgo.Opt{kgo.MaxBufferedRecords(chunkSize + 1), kgo.RecordPartitioner(partitioner{o.Marks})}
	if id != "" {
		options = append(options, kgo.TransactionalID(id), kgo.TransactionTimeout(timeout), kgo.ConcurrentTransactionsBackoff(2*time.Millisecond))
	} else {
		options = append(options, kgo.ManualFlushing())
	}
	if p.client, err = o.client(options...); err != nil {
		return nil, err
	}
	// A producer would wait in silence for brokers that are down, or that refuse its password.
	if err = p.client.Ping(ctx); err == nil && id != "" {
		err = p.fence(ctx, o)
	}
	if err != nil {
		p.client.Close()
		return nil, err
	}
	return p, nil
}

// fence ends the transaction that an earlier producer of the id left open, and keeps that producer from making another.
func (p *producer) fence(ctx context.Context, o BoltOptions) error {
	const otherwise = "or set transactions: false to write at least once"
	err := whileSettling(ctx, func() error {
		id, _, err := p.client.ProducerID(ctx)
		if err == nil && id < 0 {
			return errors.New("the brokers gave it no id")
		}
		return err
	})
	switch {
	case errors.Is(err, kerr.TransactionalIDAuthorizationFailed):
		return fmt.Errorf("allow Write on the transactional ids that start with %s, %s: %w", p.marks, otherwise, err)
	case errors.Is(err, kerr.CoordinatorNotAvailable):
		return fmt.Errorf("transactions need as many brokers as transaction.state.log.replication.factor says, so start those, lower that, %s: %w", otherwise, err)
	case err != nil:
		return fmt.Errorf("start a producer of transactions: %w; if the brokers have none, set transactions: false to write at least once", err)
	}
	if err := ensureMarks(ctx, p.client, o); err != nil {
		return fmt.Errorf("its marks need the topic %s: %w; make it with cleanup.policy=compact and allow Read and Write on it, %s", p.marks, err, otherwise)
	}
	p.search = &search{Connection: o.Connection, topic: p.marks, key: p.id}
	return nil
}

// findMark also reports whether a search that failed had come some way, and so is worth going on with.
func (p *producer) findMark(ctx context.Context) (keep bool, err error) {
	if p.search == nil {
		return true, nil
	}
	before := p.search.spans
	if p.mark, err = p.search.run(ctx); err != nil {
		return p.search.spans > before, fmt.Errorf("read its mark from the topic %s: %w", p.marks, err)
	}
	p.search = nil
	return true, nil
}

// write calls written for each record that is. A refusal is the fault of some record.
func (p *producer) write(ctx context.Context, records []kgo.Record, reached mark, written func(i int)) (refusal, outage error) {
	stop := context.AfterFunc(ctx, p.client.Close) // nothing else gives up records that have been sent
	defer func() {
		if !stop() {
			outage = cmp.Or(outage, ctx.Err())
		}
	}()
	if p.id == "" {
		return p.produce(ctx, records, written)
	}
	if err := p.client.BeginTransaction(); err != nil {
		return nil, err
	}
	marked := make(chan error, 1)
	p.client.Produce(ctx, &kgo.Record{Topic: p.marks, Key: []byte(p.id), Value: reached.encode()}, func(_ *kgo.Record, err error) { marked <- err })
	refusal, outage = p.produce(ctx, records, func(int) {})
	if err := <-marked; err != nil && outage == nil {
		outage = fmt.Errorf("write its mark to the topic %s: %w", p.marks, err)
	}
	if refusal != nil || outage != nil {
		return refusal, cmp.Or(outage, p.client.EndTransaction(ctx, kgo.TryAbort))
	}
	if err := p.client.EndTransaction(ctx, kgo.TryCommit); err != nil {
		return nil, err
	}
	p.mark = reached
	for i := range records {
		written(i)
	}
	return nil, nil
}

// produce lets no record overtake one that a broker refuses, and that is written again. A transaction is aborted as a whole.
// With none, every record is buffered before any is sent, and the client then fails all later records of that partition too.
func (p *producer) produce(ctx context.Context, records []kgo.Record, written func(i int)) (refusal, outage error) {
	var answered sync.WaitGroup
	answered.Add(len(records))
	failures := map[*kgo.Record]error{}
	promise := func(r *kgo.Record, err error) { // the client makes one such call at a time
		if err != nil {
			failures[r] = err
		}
		answered.Done()
	}
	now := time.Now()
	for i := range records {
		records[i].Timestamp = now
		p.client.Produce(ctx, &records[i], promise)
	}
	_ = p.client.Flush(ctx) // each record has its own error
	answered.Wait()
	for i := range records {
		switch err := failures[&records[i]]; {
		case err == nil:
			written(i)
		case errors.Is(err, kerr.MessageTooLarge) || errors.Is(err, kerr.RecordListTooLarge) || errors.Is(err, kerr.InvalidRecord):
			refusal = err
		default:
			outage = cmp.Or(outage, err)
		}
	}
	return refusal, outage
}

// partitioner is the client's default, which hashes keys as Java does, but it keeps all marks in the first partition of their topic.
type partitioner struct{ marks string }

func (p partitioner) ForTopic(topic string) kgo.TopicPartitioner {
	if topic == p.marks {
		return kgo.ManualPartitioner().ForTopic(topic)
	}
	return kgo.UniformBytesPartitioner(64<<10, true, true, nil).ForTopic(topic)
}
