package integration

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/gale/gale/node/api"
)

type kafkaServer struct {
	*server
	admin *kadm.Client
	// secured is the options for its second listener, which wants TLS and a password.
	secured string
	// mutual is the address of a listener that wants a client's certificate, such as the one in the folder client.
	mutual string
	// The listener at behindProxy tells its clients to come to proxied.
	behindProxy, proxied string
}

func startKafka(t *testing.T) *kafkaServer {
	s := &kafkaServer{server: newServer(t)}
	cert, key := certificate(t, s.dir)
	clientCertificate(t, s.path("client"))
	certText, _ := os.ReadFile(cert)
	appendTo(t, key, string(certText))
	controller, secured := s.port+1, s.port+2
	s.mutual, s.behindProxy, s.proxied = fmt.Sprint("127.0.0.1:", s.port+3), fmt.Sprint("127.0.0.1:", s.port+4), fmt.Sprint("127.0.0.1:", s.port+5)
	settings := writeFile(t, s.path("server.properties"), fmt.Sprintf(`
process.roles=broker,controller
node.id=1
log.dirs=data
listeners=PLAINTEXT://%s,CONTROLLER://127.0.0.1:%d,SASL_SSL://127.0.0.1:%d,SSL://%s,FAR://%s
advertised.listeners=PLAINTEXT://%[1]s,SASL_SSL://127.0.0.1:%[3]d,SSL://%[4]s,FAR://%[6]s
controller.quorum.voters=1@127.0.0.1:%[2]d
controller.listener.names=CONTROLLER
listener.security.protocol.map=PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT,SASL_SSL:SASL_SSL,SSL:SSL,FAR:PLAINTEXT
sasl.enabled.mechanisms=PLAIN,SCRAM-SHA-256,SCRAM-SHA-512
listener.name.sasl_ssl.scram-sha-256.sasl.jaas.config=org.apache.kafka.common.security.scram.ScramLoginModule required;
listener.name.sasl_ssl.scram-sha-512.sasl.jaas.config=org.apache.kafka.common.security.scram.ScramLoginModule required;
listener.name.ssl.ssl.client.auth=required
ssl.truststore.type=PEM
ssl.truststore.location=client/cert.pem
listener.name.sasl_ssl.plain.sasl.jaas.config=org.apache.kafka.common.security.plain.PlainLoginModule required user_gale="s3cret-word";
ssl.keystore.type=PEM
ssl.keystore.location=key.pem
auto.create.topics.enable=false
broker.session.timeout.ms=4000
broker.heartbeat.interval.ms=500
offsets.topic.replication.factor=1
offsets.topic.num.partitions=1
transaction.state.log.replication.factor=1
transaction.state.log.min.isr=1
transaction.state.log.num.partitions=1
transaction.max.timeout.ms=4000
transaction.abort.timed.out.transaction.cleanup.interval.ms=200
authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer
allow.everyone.if.no.acl.found=true
super.users=User:ANONYMOUS
`, s.address(), controller, secured, s.mutual, s.behindProxy, s.proxied))
	s.secured = fmt.Sprintf("brokers: '127.0.0.1:%d', tls_ca: '%s', sasl: plain, user: gale, password: s3cret-word", secured, cert)
	check(t, s.prepare(s.java("kafka", "kafka.tools.StorageTool", "format", "-t", "Z2FsZS10ZXN0LWNsdXN0ZQ", "-c", settings,
		"--add-scram", "SCRAM-SHA-256=[name=gale,password=word-256]", "--add-scram", "SCRAM-SHA-512=[name=gale,password=word-512]")...).Run())
	s.command, s.admin = s.java("kafka", "kafka.Kafka", settings), kadm.NewClient(s.client(t))
	s.ready = func() error {
		if err := s.listens(); err != nil {
			return err
		}
		ctx, cancel := context.WithTimeout(t.Context(), 5*time.Second)
		defer cancel()
		_, err := s.admin.ListBrokers(ctx)
		return err
	}
	s.start()
	return s
}

func (s *kafkaServer) client(t *testing.T, options ...kgo.Opt) *kgo.Client {
	client, err := kgo.NewClient(append(options, kgo.SeedBrokers(s.address()), kgo.MetadataMinAge(100*time.Millisecond),
		kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.UnknownTopicRetries(100))...)
	check(t, err)
	t.Cleanup(client.Close)
	return client
}

func (s *kafkaServer) create(t *testing.T, topic string, partitions int32) {
	eventually(t, func() error {
		_, err := s.admin.CreateTopic(t.Context(), partitions, 1, nil, topic)
		return err
	})
}

func produce(t *testing.T, client *kgo.Client, topic string, partition int32, values ...string) {
	for _, value := range values {
		check(t, client.ProduceSync(t.Context(), &kgo.Record{Topic: topic, Partition: partition, Value: []byte(value)}).FirstErr())
	}
}

// committed returns what a reader of committed records sees of a topic.
func (s *kafkaServer) committed(t *testing.T, topic string) (records []*kgo.Record, _ error) {
	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Second)
	defer cancel()
	ends, err := s.admin.ListEndOffsets(ctx, topic)
	if err = cmp.Or(err, ends.Error()); err != nil {
		return nil, err
	}
	unread := map[int32]bool{}
	for number, end := range ends[topic] {
		if end.Offset > 0 {
			unread[number] = true
		}
	}
	consumer := s.client(t, kgo.ConsumeTopics(topic), kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.KeepControlRecords(), kgo.FetchMaxWait(50*time.Millisecond))
	defer consumer.Close()
	for len(unread) > 0 && ctx.Err() == nil {
		for r := range consumer.PollFetches(ctx).RecordsAll() {
			if !r.Attrs.IsControl() {
				records = append(records, r)
			}
			if r.Offset >= ends[topic][r.Partition].Offset-1 {
				delete(unread, r.Partition)
			}
		}
	}
	return records, ctx.Err()
}

func (s *kafkaServer) mustRead(t *testing.T, topic string) []*kgo.Record {
	records, err := s.committed(t, topic)
	check(t, err)
	return records
}

// awaitNoLag waits until a group's offsets are at the topic's end, and returns the sum of those.
func (s *kafkaServer) awaitNoLag(t *testing.T, group, topic string) (total int64) {
	t.Helper()
	eventually(t, func() error {
		ends, err := s.admin.ListEndOffsets(t.Context(), topic)
		committed, _ := s.admin.FetchOffsets(t.Context(), group)
		total = 0
		for number, end := range ends[topic] {
			if got, ok := committed.Lookup(topic, number); !ok || got.At != end.Offset {
				return fmt.Errorf("partition %d is committed to %d of %d", number, got.At, end.Offset)
			}
			total += end.Offset
		}
		return err
	})
	return total
}

func TestKafka(t *testing.T) {
	t.Parallel()
	s := startKafka(t)
	spout := func(options string) string {
		return fmt.Sprintf("type: kafka, with: {brokers: '%s', %s}", s.address(), options)
	}
	t.Run("Storm's own connectors", s.stormsConnectors)
	t.Run("kills, a restart and a rebalance", func(t *testing.T) {
		p := newPipeline(t)
		s.create(t, "numbers", 5)
		p.submitSink("type: kafka, with: {" + s.secured + ", topic: numbers, key: n, value: text}")
		p.submitSource("type: kafka, with: {" + s.secured + ", topics: numbers}")
		p.survive(p.outage(s.server), p.numbersIn("value"), true)
		p.feedMore(1000)
		p.gale("rebalance", "source", "-e", "source=1").ok()
		p.await(p.numbersIn("value"), true)
		p.gale("kill", "sink").ok()
		s.awaitNoLag(t, "gale-source-source", "numbers")
		p.gale("kill", "source").ok()
		p.await(p.numbersIn("value"), true)
	})
	t.Run("the recipes for deploying", func(t *testing.T) { t.Parallel(); testTheRecipesForDeploying(t, s) })
	t.Run("the lake example", func(t *testing.T) { t.Parallel(); testTheLakeExample(t, s) })
	t.Run("a changed start and an end", func(t *testing.T) { t.Parallel(); testAChangedStartAndAnEnd(t, s) })
	t.Run("where it starts", func(t *testing.T) {
		client, now := s.client(t), time.Now().UTC()
		s.create(t, "start", 1)
		for i, value := range []string{"a", "b", "c", "d"} {
			check(t, client.ProduceSync(t.Context(), &kgo.Record{Topic: "start", Value: []byte(value), Timestamp: now.Add(time.Duration(i-9) * time.Minute)}).FirstErr())
		}
		var offsets kadm.Offsets
		offsets.AddOffset("start", 0, 1, -1)
		check(t, s.admin.CommitAllOffsets(t.Context(), "old", offsets))
		for options, tuples := range map[string]int{"group: new": 4, "group: old, start: latest": 3, "start: " + now.Add(-450*time.Second).Format(time.RFC3339): 2} {
			r := startTrial(t, spout("topics: start, "+options))
			r.await(`"value":"d"`)
			r.stop(tuples)
		}
		if committed, err := s.admin.FetchOffsets(t.Context(), "old"); err != nil || committed["start"][0].At != 1 {
			t.Errorf("a trial run moved the group to %+v, %v", committed, err)
		}

		data := t.TempDir()
		r := startTrial(t, spout("topics: start, start: latest"), "--data-dir", data)
		r.await("from the option start")
		produce(t, client, "start", 0, "e")
		r.await(`"value":"e"`)
		_, err := s.admin.UpdatePartitions(t.Context(), 2, "start")
		check(t, err)
		produce(t, s.client(t), "start", 1, "in a new partition")
		r.await("in a new partition")
		r.stop(2)

		produce(t, client, "start", 0, "removed", "kept")
		offsets.AddOffset("start", 0, 6, -1)
		_, err = s.admin.DeleteRecords(t.Context(), offsets)
		check(t, err)
		r = startTrial(t, spout("topics: start, start: latest"), "--data-dir", data)
		r.await("gale's saved position", `"value":"kept"`)
		r.stop(1, "offsets 5 to 5 of start/0 were removed by retention")
	})
	t.Run("a topic that is made anew is read from its beginning", func(t *testing.T) {
		s.create(t, "anew", 1)
		produce(t, s.client(t), "anew", 0, "old")
		r := startTrial(t, spout("topics: anew"))
		r.await(`"value":"old"`)
		_, err := s.admin.DeleteTopic(t.Context(), "anew")
		check(t, err)
		s.create(t, "anew", 1)
		produce(t, s.client(t), "anew", 0, "first", "second")
		r.await(`"value":"first"`, `"value":"second"`)
		r.stop(3)
	})
	t.Run("a decimal keeps its digits", func(t *testing.T) {
		s.create(t, "decimal", 1)
		runDecimal(t, spout("topic: decimal, key: k, value: v"))
		record := s.client(t, kgo.ConsumeTopics("decimal")).PollFetches(t.Context()).Records()[0]
		expectEqual(t, []string{string(record.Key) + "0", string(record.Value)}, longDecimal, longDecimal)
	})
	t.Run("signing in", func(t *testing.T) { testKafkaSignIn(t, s) })
	t.Run("positions that do not fit", func(t *testing.T) { testKafkaPositions(t, s) })
	t.Run("revisions", func(t *testing.T) { testKafkaRevisions(t, s) })
	t.Run("exactly once", func(t *testing.T) { testKafkaExactlyOnce(t, s) })
	t.Run("transactions that are not allowed", func(t *testing.T) { t.Parallel(); testKafkaWithoutTransactions(t, s) })
	t.Run("Avro and Protobuf", func(t *testing.T) { t.Parallel(); testKafkaSchemas(t, s) })
	t.Run("a frozen broker closes no window", func(t *testing.T) { testFrozenKafka(t, s) })
	t.Run("a record that the broker refuses is rejected alone", func(t *testing.T) { testKafkaRefusal(t, s) })
	t.Run("lag grows while nothing is read", func(t *testing.T) {
		s.create(t, "lag", 1)
		n, producer := loneNode(t), s.client(t)
		n.gale("submit", writeFile(t, filepath.Join(t.TempDir(), "lag.yaml"), "spouts: [{id: source, "+spout("topics: lag")+"}]")).ok()
		produce(t, producer, "lag", 0, "read")
		awaitAcked(n, "lag", "source", 1)
		n.gale("deactivate", "lag").ok()
		client := n.client(n.gale("token").ok())
		for want := int64(1); want <= 4; want++ { // the first few are still fetched
			produce(t, producer, "lag", 0, "x")
			awaitFigures(t, client, "lag", func(f api.Figures) error {
				if f.Now.Lag == nil || f.Now.Lag.Records != want {
					return fmt.Errorf("the lag is %+v, want %d", f.Now.Lag, want)
				}
				return nil
			})
		}
	})
	t.Run("lag is what is not done", func(t *testing.T) { t.Parallel(); testKafkaLag(t, s) })
	t.Run("aborted records are passed over", func(t *testing.T) {
		r := startTrial(t, spout("topics: aborts, group: aborts, commit: true, start: latest"))
		s.create(t, "aborts", 1)
		r.await("reading aborts/0")
		client := s.client(t, kgo.TransactionalID("test"), kgo.TransactionTimeout(4*time.Second))
		for _, commit := range []bool{false, true, false} {
			check(t, client.BeginTransaction())
			produce(t, client, "aborts", 0, fmt.Sprint(commit))
			check(t, client.EndTransaction(t.Context(), kgo.TransactionEndTry(commit)))
		}
		s.awaitNoLag(t, "aborts", "aborts")
		r.stop(1, `"value":"true"`)
	})
	t.Run("a wrong password delays, and a large record is rejected alone", func(t *testing.T) {
		p := newPipeline(t)
		p.submitSink("type: kafka, with: {" + strings.Replace(s.secured, "s3cret", "wrong", 1) + ", topic: numbers}")
		p.feedMore(1)
		p.awaitWaiting("SASL_AUTHENTICATION_FAILED")
		s.create(t, "large", 1)
		r := runLines(t, fmt.Sprintf("{\"n\":1}\n{\"n\":\"%s\"}\n{\"n\":3}\n", strings.Repeat("x", 1_040_000)), "n", spout("topic: large"), false)
		expectText(t, r.ok()+r.stderr, "1 tuple was rejected")
		if records := s.mustRead(t, "large"); len(records) != 2 {
			t.Errorf("the topic has %d records", len(records))
		}
	})
}
