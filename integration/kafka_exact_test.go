package integration

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/gale/gale/node/api"
)

// numbersOf also requires each key's numbers to be in order.
func (s *kafkaServer) numbersOf(t *testing.T, topic string) arrivals {
	return func() (numbers []int, _ error) {
		records, err := s.committed(t, topic)
		last := map[string]int{}
		for _, record := range records {
			n, _ := strconv.Atoi(string(record.Value))
			if n < last[string(record.Key)] {
				t.Fatalf("%d came after %d", n, last[string(record.Key)])
			}
			numbers, last[string(record.Key)] = append(numbers, n), n
		}
		return numbers, err
	}
}

// hasTransaction reports whether one of those whose ids start so is in a state.
func (s *kafkaServer) hasTransaction(t *testing.T, prefix, state string) bool {
	listed, _ := s.admin.ListTransactions(t.Context(), nil, []string{state}) // it is asked again
	for id := range listed {
		if strings.HasPrefix(id, prefix) {
			return true
		}
	}
	return false
}

// answerFilter returns how much of a broker's answer to pass on. Anything less than all of it cuts the connection.
type answerFilter func(frame []byte) int

func startFilter(t *testing.T, s *kafkaServer) (set func(answerFilter)) {
	var filter atomic.Pointer[answerFilter]
	filter.Store(new(answerFilter))
	startProxy(t, s.proxied, s.behindProxy, func(client io.Writer, server io.Reader) {
		var size uint32
		for binary.Read(server, binary.BigEndian, &size) == nil {
			frame := binary.BigEndian.AppendUint32(nil, size)
			frame = append(frame, make([]byte, size)...)
			if _, err := io.ReadFull(server, frame[4:]); err != nil {
				return
			}
			passed := len(frame)
			if f := *filter.Load(); f != nil {
				passed = f(frame)
			}
			if n, _ := client.Write(frame[:passed]); n < len(frame) {
				return
			}
		}
	})
	return func(f answerFilter) { filter.Store(&f) }
}

func testKafkaExactlyOnce(t *testing.T, s *kafkaServer) {
	const marks = "exact-marks"
	s.create(t, "exact", 3)
	p, filter, arrived := newPipeline(t), startFilter(t, s), s.numbersOf(t, "exact")
	p.submit("sink", fmt.Sprintf(`
spouts: [{id: lines, type: file, with: {paths: '%s'}}]
bolts:
  - {id: number, type: map, with: {fields: {k: int(line) %% 7, n: line}}}
  - {id: sink, parallelism: 2, type: kafka, with: {brokers: '%s', topic: exact, key: k, value: n, marks: %s}}
streams: [{from: lines, to: number}, {from: number, to: sink}]`, p.path("in.log"), s.proxied, marks))
	settle := func() { t.Helper(); filter(nil); p.feedMore(100); p.await(arrived, true) }
	settle()
	expectText(t, p.gale("status", "sink").ok(), "exactly-once")

	t.Log("an outage outlasts a transaction")
	var timedOut atomic.Bool
	filter(func(frame []byte) int {
		for s.hasTransaction(t, marks, "Ongoing") {
			time.Sleep(50 * time.Millisecond)
		}
		if s.hasTransaction(t, marks, "CompleteAbort") || s.hasTransaction(t, marks, "PrepareAbort") {
			timedOut.Store(true)
		}
		return len(frame)
	})
	p.feedMore(1000)
	awaitTrue(t, &timedOut, "no transaction has timed out")
	settle()

	t.Log("the answer to a commit is lost, and another task in another process takes over, when the mark is far back")
	var lost atomic.Bool
	filter(func(frame []byte) int {
		const endOfTransaction = 26 // the size of that answer. The one that gives an id is alike, but the producers have theirs
		if len(frame) == endOfTransaction && frame[13]|frame[14] == 0 {
			lost.Store(true)
		}
		if lost.Load() {
			return 0
		}
		return len(frame)
	})
	p.feedMore(1000)
	awaitTrue(t, &lost, "no commit has been answered")
	others := make([]*kgo.Record, 3000)
	for i := range others {
		others[i] = &kgo.Record{Topic: marks, Key: []byte("another topology"), Value: []byte("{}")}
	}
	check(t, s.client(t).ProduceSync(t.Context(), others...).FirstErr())
	p.gale("rebalance", "sink", "-e", "sink=1", "--wait", "0").ok()
	p.killLiveWorkers("sink")
	settle()

	seed := rand.Uint64()
	t.Log("connections are cut at random bytes, and workers killed at random moments, by the seed", seed)
	random := rand.New(rand.NewPCG(seed, 0))
	for range 3 {
		var answers atomic.Int64
		var reached atomic.Bool
		cutAt, killAt, share := 1+random.Int64N(8), 10+random.Int64N(20), random.Float64()
		filter(func(frame []byte) int {
			switch answers.Add(1) {
			case cutAt:
				return int(share * float64(len(frame)))
			case killAt:
				reached.Store(true)
			}
			return len(frame)
		})
		eventually(t, func() error {
			if p.feedMore(200); !reached.Load() {
				return errors.New("the broker has not been asked enough")
			}
			return nil
		})
		p.killLiveWorkers("sink")
	}
	settle()
	expectEqual(t, []string{strings.TrimSpace(p.gale("rejected", "sink", "--json").ok())}, "[]")
}

func awaitTrue(t *testing.T, flag *atomic.Bool, otherwise string) {
	t.Helper()
	eventually(t, func() error {
		if !flag.Load() {
			return errors.New(otherwise)
		}
		return nil
	})
}

// killLiveWorkers does not wait for tasks to be running.
func (p *pipeline) killLiveWorkers(name string) {
	eventually(p.t, func() (err error) {
		for _, w := range decoded[api.Status](p.gale("status", name, "--json")).Workers {
			if err = errors.New("a worker has no process"); w.PID > 0 {
				err = syscall.Kill(w.PID, syscall.SIGKILL)
			}
		}
		return err
	})
}

func testKafkaWithoutTransactions(t *testing.T, s *kafkaServer) {
	s.create(t, "unmarked", 1)
	s.create(t, "expiring", 1)
	_, err := s.admin.CreateACLs(t.Context(), kadm.NewACLs().TransactionalIDs("denied").ResourcePatternType(kadm.ACLPatternPrefixed).
		Deny("User:gale").DenyHosts("*").Operations(kadm.OpAll))
	check(t, err)
	p := newPipeline(t)
	p.submitSink("type: kafka, with: {" + s.secured + ", topic: unmarked, key: n, value: text, marks: denied}")
	p.feedMore(10)
	p.awaitWaiting("allow Write on the transactional ids that start with denied, or set transactions: false")
	swap := func(old, replacement string) {
		text, err := os.ReadFile(p.path("sink/topology.yaml"))
		check(t, err)
		p.gale("swap", "sink", writeFile(t, p.path("sink/topology.yaml"), strings.Replace(string(text), old, replacement, 1)), "--no-trial", "--wait", "0").ok()
	}
	swap("marks: denied", "marks: expiring")
	p.awaitWaiting("cleanup.policy under which they would expire")
	swap("marks: expiring", "transactions: false")
	p.await(s.numbersOf(t, "unmarked"), true)
	expectText(t, p.gale("status", "sink").ok(), "at-least-once", `bolt "sink" may repeat a write`)
}
