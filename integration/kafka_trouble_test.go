package integration

import (
	"bytes"
	"fmt"
	"strconv"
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
	written, last := s.mustRead(t, "compacted"), map[string]int{}
	if len(written) != records-1 {
		t.Fatalf("the topic has %d records", len(written))
	}
	for _, record := range written {
		n, err := strconv.Atoi(string(record.Value))
		if earlier, seen := last[string(record.Key)]; err != nil || seen && n <= earlier {
			t.Fatalf("%q came after %d", record.Value, earlier)
		}
		last[string(record.Key)] = n
	}
}

func testKafkaRevisions(t *testing.T, s *kafkaServer) {
	bolts := []string{"named: type: map, with: {fields: {who: 'who ?? \"-\"', total: total}}"}
	for topic, options := range map[string]string{"lone": "value: total", "whole": "format: json", "changes": "changes: true"} {
		s.create(t, topic, 1)
		bolts = append(bolts, fmt.Sprintf("named to %s: type: kafka, with: {brokers: '%s', topic: %[1]s, key: who, %[3]s}", topic, s.address(), options))
	}
	runRevised(revisedFolder(t, bolts...))
	latest := func(topic string) map[string]string {
		last := map[string]string{}
		for _, record := range s.mustRead(t, topic) {
			if last[string(record.Key)] = string(record.Value); record.Value == nil {
				last[string(record.Key)] = "tombstone"
			}
		}
		return last
	}
	whole := latest("whole")
	expectEqual(t, []string{fmt.Sprint(latest("lone")), whole["b"], whole["c"]}, "map[-:4 A:1 a:3 b:tombstone c:7 e:1]", "tombstone", `{"who":"c","total":7}`)
	expectText(t, latest("changes")["b"], `"total":5,"revoked":true`)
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
