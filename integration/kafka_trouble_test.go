package integration

import (
	"bytes"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

func testKafkaSignIn(t *testing.T, s *kafkaServer) {
	scram := func(bits int, password string) string {
		return strings.NewReplacer("plain", fmt.Sprint("scram-sha-", bits), "s3cret-word", password).Replace(s.secured)
	}
	anonymous := fmt.Sprintf("brokers: '%s', tls_ca: '%s'", s.mutual, s.path("cert.pem"))
	for topic, c := range map[string]struct{ right, wrong, cause string }{
		"scram256": {scram(256, "word-256"), scram(256, "word-512"), "SASL_AUTHENTICATION_FAILED"},
		"scram512": {scram(512, "word-512"), scram(512, "word-256"), "SASL_AUTHENTICATION_FAILED"},
		"mutual":   {fmt.Sprintf("%s, tls_cert: '%s', tls_key: '%s'", anonymous, s.path("client/cert.pem"), s.path("client/key.pem")), anonymous, "certificate"},
	} {
		s.create(t, topic, 1)
		runLines(t, `{"n":"signed in"}`, "n", fmt.Sprintf("type: kafka, with: {%s, topic: %s, value: n}", c.right, topic), false).ok()
		r := startTrial(t, fmt.Sprintf("type: kafka, with: {%s, topics: %s}", c.right, topic))
		r.await(`"value":"signed in"`)
		r.stop(1)
		r = startTrial(t, fmt.Sprintf("type: kafka, with: {%s, topics: %s}", c.wrong, topic))
		r.await(c.cause)
		r.stop(0)
	}
}

func testKafkaPositions(t *testing.T, s *kafkaServer) {
	client := s.client(t)
	s.create(t, "fit", 1)
	check(t, client.ProduceSync(t.Context(), &kgo.Record{Topic: "fit", Value: []byte("old"),
		Headers: []kgo.RecordHeader{{Key: "via", Value: []byte("a")}, {Key: "via"}, {Key: "via", Value: []byte("c")}}}).FirstErr())
	var offsets kadm.Offsets
	offsets.AddOffset("fit", 0, 100, -1)
	check(t, s.admin.CommitAllOffsets(t.Context(), "ahead", offsets))
	r := startTrial(t, fmt.Sprintf("type: kafka, with: {brokers: '%s', topics: fit, group: ahead, start: latest}", s.address()))
	r.await("from the option start")
	produce(t, client, "fit", 0, "new")
	r.await(`"value":"new"`)
	r.stop(1, "committed offset is 100, which is past the partition's end at 1")

	// A broker from before topic ids is one whose answers have zeros in their place.
	topics, err := s.admin.ListTopics(t.Context(), "fit")
	check(t, err)
	id := topics["fit"].ID
	var upgraded atomic.Bool
	startProxy(t, s.proxied, s.behindProxy, eachFrame(func(frame []byte) []byte {
		if upgraded.Load() {
			return frame
		}
		return bytes.ReplaceAll(frame, id[:], make([]byte, len(id)))
	}))
	spout, data := fmt.Sprintf("type: kafka, with: {brokers: '%s', topics: fit}", s.proxied), t.TempDir()
	r = startTrial(t, spout, "--data-dir", data)
	r.await(`"value":"new"`)
	r.stop(2, `"headers":{"via":["a",null,"c"]}`)
	upgraded.Store(true)
	produce(t, client, "fit", 0, "upgraded")
	r = startTrial(t, spout, "--data-dir", data)
	r.await(`"value":"upgraded"`)
	r.stop(1)
}

func testKafkaRefusal(t *testing.T, s *kafkaServer) {
	const records, keyless = 20_000, 7_777
	_, err := s.admin.CreateTopic(t.Context(), 3, 1, map[string]*string{"cleanup.policy": new("compact")}, "compacted")
	check(t, err)
	startProxy(t, s.proxied, s.behindProxy, eachFrame(func(frame []byte) []byte {
		time.Sleep(5 * time.Millisecond) // the distance to the broker
		return frame
	}))
	var lines strings.Builder
	for n := range records {
		if n == keyless {
			fmt.Fprintf(&lines, "{\"n\":%d}\n", n)
		} else {
			fmt.Fprintf(&lines, "{\"n\":%d,\"k\":%d}\n", n, n%100)
		}
	}
	r := runLines(t, lines.String(), "n,k", fmt.Sprintf("type: kafka, with: {brokers: '%s', topic: compacted, key: k, value: n}", s.proxied), false)
	expectText(t, r.ok()+r.stderr, "1 tuple was rejected", "INVALID_RECORD")
	ends, err := s.admin.ListEndOffsets(t.Context(), "compacted")
	check(t, err)
	var total int64
	ends.Each(func(end kadm.ListedOffset) { total += end.Offset })
	if total != records-1 {
		t.Fatalf("the topic has %d records", total)
	}
	consumer, last := s.client(t, kgo.ConsumeTopics("compacted")), map[string]int{}
	for total > 0 {
		for _, record := range consumer.PollFetches(t.Context()).Records() {
			var n int
			_, err := fmt.Sscan(string(record.Value), &n)
			if earlier, seen := last[string(record.Key)]; err != nil || seen && n <= earlier {
				t.Fatalf("%q came after %d", record.Value, earlier)
			}
			last[string(record.Key)] = n
			total--
		}
	}
}

func testKafkaRevisions(t *testing.T, s *kafkaServer) {
	s.create(t, "latest", 1)
	runRevised(revisedFolder(t, "named: type: filter, with: {where: who != nil}",
		fmt.Sprintf("named to put: type: kafka, with: {brokers: '%s', topic: latest, key: who, value: total}", s.address())))
	ends, err := s.admin.ListEndOffsets(t.Context(), "latest")
	check(t, err)
	consumer, last := s.client(t, kgo.ConsumeTopics("latest")), map[string]string{}
	for left := ends["latest"][0].Offset; left > 0; {
		for _, record := range consumer.PollFetches(t.Context()).Records() {
			if last[string(record.Key)], left = string(record.Value), left-1; record.Value == nil {
				delete(last, string(record.Key))
			}
		}
	}
	expectEqual(t, []string{fmt.Sprint(last)}, "map[A:1 a:3 c:7 e:1]")
}

func testFrozenKafka(t *testing.T, s *kafkaServer) {
	s.create(t, "frozen", 1)
	p, client, start := newPipeline(t), s.client(t), time.Now().Unix()/20*20
	p.submit("frozen", fmt.Sprintf(`spouts: [{id: topic, type: kafka, with: {brokers: '%s', topics: frozen}}]
bolts:
  - {id: parse, type: parse, with: {format: json, field: value, fields: [t]}}
  - {id: sums, type: window, with: {size: 20s, time: t, lag: 20s, fields: {n: count()}}}
  - {id: text, type: map, with: {fields: {n: string(n)}}}
  - {id: out, type: file, with: {path: %q}}
streams: [{from: topic, to: parse}, {from: parse, to: sums}, {from: sums, to: text}, {from: text, to: out}]
`, s.address(), p.path("out.jsonl")))
	record := func(second int64) string { return fmt.Sprintf(`{"t":%d}`, start+second) }
	produce(t, client, "frozen", 0, record(0))
	awaitStatusText(p, "frozen", `The watermark of "sums" is`)
	check(t, s.process.Process.Signal(syscall.SIGSTOP))
	thaw := sync.OnceFunc(func() { check(t, s.process.Process.Signal(syscall.SIGCONT)) })
	defer thaw()
	awaitStatusText(p, "frozen", `It waits for "unread" of spout "topic"`)
	thaw()
	produce(t, client, "frozen", 0, record(1), record(2), record(60))
	awaitStored(t, p.path("out.jsonl"), "n", "3")
}
