//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

var kafkaComparisons = []comparison{{
	figure: rate, least: 0.8,
	ours:    kafkaCopy("gale from Kafka to Kafka", (*broker).copyByGale),
	against: kafkaCopy("plain program from Kafka to Kafka", (*broker).copyByProgram),
}}

// broker is a new Kafka for one round, on loopback.
type broker struct {
	*trial
	address string
	records int
}

// kafkaCopy times an exactly-once copy of a topic of four partitions, which has 400,000 lines of an access log for each second of a round.
func kafkaCopy(name string, copyTopic func(k *broker, b *bench, to string) error) *contestant {
	return &contestant{name: name, extra: 3 * time.Minute, run: func(b *bench, t *trial) (sample, error) {
		k := &broker{trial: t, records: b.seconds * 400_000}
		if err := k.launch(); err != nil {
			return sample{}, err
		}
		size, err := k.fill()
		if err == nil {
			err = k.copyByProgram(b, "warm") // so that the broker's code is compiled, and its own topics are there
		}
		began := time.Now()
		if err == nil {
			err = copyTopic(k, b, "out")
		}
		if err != nil {
			return sample{}, err
		}
		return sample{Rate: float64(k.records) / time.Since(began).Seconds()}, k.verify(size)
	}}
}

func (k *broker) launch() error {
	classPath, err := os.ReadFile(".tools/servers/kafka.classpath")
	if err != nil {
		return fmt.Errorf("%w; scripts/servers/install fetches it", err)
	}
	var listeners [2]net.Listener
	for i := range listeners {
		if listeners[i], err = net.Listen("tcp", "127.0.0.1:0"); err != nil {
			return err
		}
	}
	k.address = listeners[0].Addr().String()
	settings := fmt.Sprintf(`process.roles=broker,controller
node.id=1
log.dirs=kafka
listeners=PLAINTEXT://%s,CONTROLLER://%s
controller.quorum.voters=1@%[2]s
controller.listener.names=CONTROLLER
group.initial.rebalance.delay.ms=0
offsets.topic.replication.factor=1
offsets.topic.num.partitions=1
transaction.state.log.replication.factor=1
transaction.state.log.min.isr=1
transaction.state.log.num.partitions=1
`, k.address, listeners[1].Addr())
	if err := errors.Join(listeners[0].Close(), listeners[1].Close(), os.WriteFile(filepath.Join(k.folder, "kafka.properties"), []byte(settings), 0o600)); err != nil {
		return err
	}
	java := []string{"-Xmx1g", "-XX:+UseSerialGC", "-cp", strings.TrimSpace(string(classPath))}
	if err := k.finish("java", append(java, "kafka.tools.StorageTool", "format", "-t", "Z2FsZS1iZW5jaC1rYWZrYQ", "-c", "kafka.properties")...); err != nil {
		return err
	}
	_, err = k.start(nil, "java", append(java, "kafka.Kafka", "kafka.properties")...)
	return err
}

func (k *broker) finish(program string, args ...string) error {
	p, err := k.start(nil, program, args...)
	if err != nil {
		return err
	}
	if err := k.wait(p); err != nil {
		return err
	}
	if !p.ProcessState.Success() {
		return fmt.Errorf("%s: %s", program, p.ProcessState)
	}
	return nil
}

// fill makes the topics, and returns the size of all the input's values.
func (k *broker) fill() (size int, _ error) {
	visits, err := readVisits()
	if err != nil {
		return 0, err
	}
	client, err := kgo.NewClient(kgo.SeedBrokers(k.address), kgo.MetadataMinAge(100*time.Millisecond))
	if err != nil {
		return 0, err
	}
	defer client.Close()
	for client.Ping(k.ctx) != nil && k.ctx.Err() == nil {
		time.Sleep(100 * time.Millisecond)
	}
	created, err := kadm.NewClient(client).CreateTopics(k.ctx, 4, 1, nil, "in", "warm", "out")
	if err = errors.Join(err, created.Error()); err != nil {
		return 0, err
	}
	promise := kgo.AbortingFirstErrPromise(client)
	for i := range k.records {
		line := visits[i%len(visits)].parts[0]
		size += len(line)
		client.Produce(k.ctx, &kgo.Record{Topic: "in", Key: strconv.AppendInt(nil, int64(i), 10), Value: []byte(line)}, promise.Promise())
	}
	return size, promise.Err()
}

func (k *broker) copyByGale(b *bench, to string) error {
	topology := fmt.Sprintf(`
config: {topology.guarantee: exactly-once}
spouts: [{id: in, type: kafka, with: {brokers: %q, topics: in, end: latest}}]
bolts: [{id: out, type: kafka, with: {brokers: %[1]q, topic: %s, key: key, value: value}}]
streams: [{from: in, to: out}]`, k.address, to)
	if err := os.WriteFile(filepath.Join(k.folder, "job.yaml"), []byte(topology), 0o600); err != nil {
		return err
	}
	return k.finish(b.path("gale"), "run", "job.yaml", "--data-dir", "data")
}

// copyByProgram commits its offsets with its output every 100 ms, as Kafka Streams does.
func (k *broker) copyByProgram(_ *bench, to string) error {
	session, err := kgo.NewGroupTransactSession(kgo.SeedBrokers(k.address), kgo.TransactionalID(to), kgo.ConsumerGroup(to), kgo.ConsumeTopics("in"),
		kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.DefaultProduceTopic(to))
	if err != nil {
		return err
	}
	defer session.Close()
	for left := k.records; left > 0; {
		if err := session.Begin(); err != nil {
			return err
		}
		promise := kgo.AbortingFirstErrPromise(session.Client())
		for began := time.Now(); left > 0 && time.Since(began) < 100*time.Millisecond; {
			fetches := session.PollRecords(k.ctx, 10_000)
			if err := fetches.Err(); err != nil {
				return err
			}
			for r := range fetches.RecordsAll() {
				session.Produce(k.ctx, &kgo.Record{Key: r.Key, Value: r.Value}, promise.Promise())
				left--
			}
		}
		if committed, err := session.End(k.ctx, promise.Err() == nil); err != nil || !committed {
			return errors.Join(errors.New("a transaction did not commit"), err, promise.Err())
		}
	}
	return nil
}

// verify requires each key once among the committed records.
func (k *broker) verify(size int) error {
	client, err := kgo.NewClient(kgo.SeedBrokers(k.address), kgo.ConsumeTopics("out"), kgo.FetchIsolationLevel(kgo.ReadCommitted()))
	if err != nil {
		return err
	}
	defer client.Close()
	seen, count := make([]bool, k.records), 0
	for quiet := false; !quiet; {
		ctx, cancel := context.WithTimeout(k.ctx, 3*time.Second)
		records := client.PollFetches(ctx).Records()
		quiet = ctx.Err() != nil
		cancel()
		for _, r := range records {
			i, err := strconv.Atoi(string(r.Key))
			if err != nil || seen[i] {
				return fmt.Errorf("the key %q came twice", r.Key)
			}
			seen[i], count, size = true, count+1, size-len(r.Value)
		}
	}
	if count != k.records || size != 0 {
		return fmt.Errorf("%d of %d records came, and %d bytes are missing", count, k.records, size)
	}
	return nil
}
