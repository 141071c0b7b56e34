package integration

// A server's own data is not kept. Each test fills a new server with the records that the release read, and then with more.

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/tsuna/gohbase"
	"github.com/tsuna/gohbase/hrpc"
)

const recordsStored, recordsOwed, recordsInAll = 20, 25, 40

func startReading(t *testing.T, dir, topology string, s *server, env ...string) *exec.Cmd {
	return startIn(t, dir, append(env, "SERVER="+s.address()), "run", frozen(t, "servers/"+topology+".yaml"), "--data-dir", "data")
}

// stopAt ends a run once it has written just these rows, and requires that it then adds none.
func stopAt(t *testing.T, run *exec.Cmd, rows []fields) {
	t.Helper()
	outputs{"out.jsonl": rows}.await(t, run.Dir)
	check(t, run.Process.Signal(syscall.SIGINT))
	check(t, run.Wait())
	outputs{"out.jsonl": rows}.expect(t, run.Dir)
	expectRejectedBy(t, rejectedLocally(t, run.Dir))
}

func readFile(t *testing.T, path string) []byte {
	text, err := os.ReadFile(path)
	check(t, err)
	return text
}

// A position holds its topic's id, which a broker chooses. So the id of the topic `kept` is replaced in the folder by its new one,
// and nothing else is. The topic `anew` keeps its old id there, and must count as a topic that was made again.
func TestReleasedKafkaPositionsHold(t *testing.T) {
	t.Parallel()
	start := func(t *testing.T, count int) (s *kafkaServer, keptID string) {
		s = startKafka(t)
		for _, topic := range []string{"kept", "anew"} {
			s.create(t, topic, 2)
			client := s.client(t)
			for n := range count {
				produce(t, client, topic, int32(n%2), fmt.Sprint(n))
			}
		}
		topics, err := s.admin.ListTopics(t.Context(), "kept")
		check(t, err)
		return s, topics["kept"].ID.String()
	}
	rows := func(topic string, count int) []fields {
		return numbered(count, func(n int) fields {
			return fields{"topic": topic, "partition": n % 2, "offset": n / 2, "value": fmt.Sprint(n)}
		})
	}
	eachRelease(t, "kafka", func(t *testing.T, dir string) {
		s, id := start(t, recordsStored)
		stopAt(t, startReading(t, dir, "kafka", s.server), append(rows("kept", recordsStored), rows("anew", recordsStored)...))
		writeFile(t, filepath.Join(dir, "topic-id"), id)
		s.stop()
	}, func(t *testing.T, unpack func(*testing.T) string) {
		dir := unpack(t)
		s, id := start(t, recordsInAll)
		replaceInPositions(t, filepath.Join(dir, "data/positions.json"), readFile(t, filepath.Join(dir, "topic-id")), []byte(id))
		stopAt(t, startReading(t, dir, "kafka", s.server), slices.Concat(rows("kept", recordsInAll), rows("anew", recordsStored), rows("anew", recordsInAll)))
	})
}

// replaceInPositions edits the two positions of one topic, which the file holds in base64.
func replaceInPositions(t *testing.T, path string, from, to []byte) {
	text := readFile(t, path)
	var stored struct{ Positions map[string]map[string][]byte }
	check(t, json.Unmarshal(text, &stored))
	for _, key := range []string{"kept/0", "kept/1"} {
		position := stored.Positions["source"][key]
		if !bytes.Contains(position, from) {
			t.Fatalf("the position of %s is %q, without the id %s", key, position, from)
		}
		text = bytes.ReplaceAll(text, jsonOf(t, position), jsonOf(t, bytes.ReplaceAll(position, from, to)))
	}
	writeFile(t, path, string(text))
}

func TestReleasedHBasePositionsHold(t *testing.T) {
	t.Parallel()
	read := func(t *testing.T, dir string, count int) {
		s := startHBase(t)
		defer s.stop()
		createTable(t, gohbase.NewAdminClient(s.address()), "source")
		client := gohbase.NewClient(s.address())
		defer client.Close()
		rows := numbered(count, func(n int) fields {
			// Two rows of a shard share each second. They bear its time, since a row written now behind the stored position is late.
			second := int64(1341921600 + n/6)
			check(t, putRow(t, client, "source", n%3, second, fmt.Sprintf("%02d", n), hrpc.Timestamp(time.Unix(second, 0))))
			return fields{"sharding": n % 3, "value": fmt.Appendf(nil, "%02d", n)}
		})
		stopAt(t, startReading(t, dir, "hbase", s), rows)
	}
	eachRelease(t, "hbase", func(t *testing.T, dir string) { read(t, dir, recordsStored) },
		func(t *testing.T, unpack func(*testing.T) string) { read(t, unpack(t), recordsInAll) })
}

// pushedTo is a Redis server with a stream of numbers, and a list that a bolt pushes them to.
type pushedTo struct {
	*server
	client *redis.Client
}

// pushed is what the bolt has written.
type pushed struct {
	List  []string
	Marks map[string]string
}

func startPushedTo(t *testing.T) pushedTo {
	s := newServer(t)
	s.command = []string{s.debian("usr/bin/redis-server"), "--bind", "127.0.0.1", "--port", fmt.Sprint(s.port), "--save", "",
		"--user", "pusher", "on", ">right-word", "~*", "+@all"}
	s.ready = s.listens
	s.start()
	client := redis.NewClient(&redis.Options{Addr: s.address()})
	t.Cleanup(func() { client.Close() })
	return pushedTo{s, client}
}

func (s pushedTo) add(from, to int) {
	for n := from; n < to; n++ {
		check(s.t, s.client.XAdd(s.t.Context(), &redis.XAddArgs{Stream: "numbers", ID: fmt.Sprintf("%d-%d", 1000+n/3, n%3), Values: []any{"n", n}}).Err())
	}
}

func (s pushedTo) await(count int) (p pushed) {
	s.t.Helper()
	var want []string
	for n := range count {
		want = append(want, fmt.Sprint(n))
	}
	eventually(s.t, func() error {
		if p.List = s.client.LRange(s.t.Context(), "pushed", 0, -1).Val(); !slices.Equal(p.List, want) {
			return fmt.Errorf("the list is %s, want the numbers below %d", strings.Join(p.List, " "), count)
		}
		return nil
	})
	p.Marks = map[string]string{}
	for _, key := range s.client.Keys(s.t.Context(), "gale:marks:*").Val() {
		p.Marks[key] = s.client.Get(s.t.Context(), key).Val()
	}
	return p
}

func entryRows(count int) []fields {
	return numbered(count, func(n int) fields { return fields{"n": fmt.Sprint(n)} })
}

// storeRedis has output owed through a wrong password. It saves what the bolt had written then, and after a copy of the folder had run.
func storeRedis(t *testing.T, root string) {
	s, dir, later := startPushedTo(t), filepath.Join(root, "run"), t.TempDir()
	check(t, os.Mkdir(dir, 0o700))
	s.add(0, recordsStored)
	stopAt(t, startReading(t, dir, "redis", s.server, "PASSWORD=right-word"), entryRows(recordsStored))
	s.add(recordsStored, recordsOwed)
	run := startReading(t, dir, "redis", s.server, "PASSWORD=wrong-word")
	outputs{"out.jsonl": entryRows(recordsOwed)}.await(t, dir)
	awaitSettled(t, filepath.Join(dir, ".out.jsonl.gale"))
	crashRun(t, run)
	writeFile(t, filepath.Join(root, "unwritten.json"), string(jsonOf(t, s.await(recordsStored))))
	copyInto(t, dir, later)
	run = startReading(t, later, "redis", s.server, "PASSWORD=right-word")
	writeFile(t, filepath.Join(root, "written.json"), string(jsonOf(t, s.await(recordsOwed))))
	crashRun(t, run)
}

func TestReleasedRedisPositionsAndMarksHold(t *testing.T) {
	t.Parallel()
	eachRelease(t, "redis", storeRedis, func(t *testing.T, unpack func(*testing.T) string) {
		for _, sink := range []string{"unwritten", "written"} {
			t.Run("owed output is "+sink, func(t *testing.T) {
				root, s := unpack(t), startPushedTo(t)
				var p pushed
				check(t, json.Unmarshal(readFile(t, filepath.Join(root, sink+".json")), &p))
				check(t, errors.Join(s.client.RPush(t.Context(), "pushed", p.List).Err(), s.client.MSet(t.Context(), p.Marks).Err()))
				s.add(0, recordsInAll)
				stopAt(t, startReading(t, filepath.Join(root, "run"), "redis", s.server, "PASSWORD=right-word"), entryRows(recordsInAll))
				s.await(recordsInAll)
			})
		}
	})
}
