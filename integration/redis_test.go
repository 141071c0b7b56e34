package integration

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"
)

// startRedis has the server speak TLS on the port after its own, with cert.pem.
func startRedis(t *testing.T) (*server, *redis.Client) {
	s := newServer(t)
	cert, key := certificate(t, s.dir)
	s.command = []string{s.debian("usr/bin/redis-server"), "--bind", "127.0.0.1", "--port", fmt.Sprint(s.port), "--requirepass", "s3cret-word",
		"--masterauth", "s3cret-word", "--repl-diskless-sync-delay", "0", "--appendonly", "yes", "--appendfsync", "always", "--save", "",
		"--tls-port", fmt.Sprint(s.port + 1), "--tls-cert-file", cert, "--tls-key-file", key, "--tls-auth-clients", "no"}
	client := redis.NewClient(&redis.Options{Addr: s.address(), Password: "s3cret-word"})
	t.Cleanup(func() { client.Close() })
	s.ready = func() error {
		if err := s.listens(); err != nil {
			return err
		}
		return client.Exists(t.Context(), "any").Err()
	}
	s.start()
	return s, client
}

func TestRedisFailover(t *testing.T) {
	t.Parallel()
	first, old := startRedis(t)
	second, promoted := startRedis(t)
	check(t, promoted.Do(t.Context(), "replicaof", "127.0.0.1", first.port).Err())
	name, p := startProxy(t, "127.0.0.1:0", first.address(), unchanged), newPipeline(t)
	p.submitSink(fmt.Sprintf("type: redis, with: {url: 'redis://:s3cret-word@%s', command: rpush, prefix: numbers, value: n}", name.address))
	arrived := func() (numbers []int, err error) {
		err = promoted.LRange(t.Context(), "numbers", 0, -1).ScanSlice(&numbers)
		return numbers, err
	}
	p.feedMore(100)
	p.await(arrived, true)
	check(t, promoted.Do(t.Context(), "replicaof", "no", "one").Err())
	check(t, old.Do(t.Context(), "replicaof", "127.0.0.1", second.port).Err())
	name.target.Store(new(second.address()))
	p.feedMore(100)
	p.await(arrived, true)
}

func TestRedis(t *testing.T) {
	t.Parallel()
	s, client := startRedis(t)
	secured, cert := s.port+1, s.path("cert.pem")
	with := func(typ, options string) string {
		return fmt.Sprintf("type: %s, with: {url: 'rediss://:s3cret-word@127.0.0.1:%d', tls_ca: '%s', %s}", typ, secured, cert, options)
	}
	awaitGroup := func(t *testing.T, stream string) {
		eventually(t, func() error {
			groups, err := client.XInfoGroups(t.Context(), stream).Result()
			last := client.XRevRangeN(t.Context(), stream, "+", "-", 1).Val()[0].ID
			if len(groups) != 1 || groups[0].LastDeliveredID != last || groups[0].Pending > 0 {
				return fmt.Errorf("the groups are %+v, and the last entry is %s: %w", groups, last, err)
			}
			return nil
		})
	}
	t.Run("revisions", func(t *testing.T) {
		runRevised(revisedFolder(t, "named: type: filter, with: {where: who != nil}",
			"named to set: "+with("redis", "command: set, prefix: 'latest:', key: [who], value: total"),
			"named to hset: "+with("redis", "command: hset, prefix: 'hash:', key: [who]"),
			"named to sadd: "+with("redis", "command: sadd, prefix: rows"), "named to rpush: "+with("redis", "command: rpush, prefix: log")))
		ctx := t.Context()
		expectEqual(t, []string{client.Get(ctx, "latest:a").Val(), client.HGet(ctx, "hash:a", "total").Val()}, "3", "3")
		if revoked, rows := client.Exists(ctx, "latest:b", "hash:b").Val(), client.SCard(ctx, "rows").Val(); revoked != 0 || rows != 5 {
			t.Errorf("b has %d keys, and the set %d rows", revoked, rows)
		}
		expectText(t, strings.Join(client.LRange(ctx, "log", 0, -1).Val(), ""), `"total":5,"mean":5,"revoked":true}`, `"total":15,"mean":5,"revision":2}`)
	})
	t.Run("kills and a restart", func(t *testing.T) {
		p := newPipeline(t)
		p.submitSink(with("redis", "command: xadd, prefix: numbers"))
		p.submitSource(with("redis", "streams: [numbers, none], fields: n"))
		p.survive(p.outage(s), p.numbersIn("n"), true)
		awaitGroup(t, "numbers")
		if length := client.XLen(t.Context(), "numbers").Val(); length != int64(p.fed) {
			t.Errorf("the stream has %d entries for %d numbers", length, p.fed)
		}
	})
	t.Run("it takes over a group with its pending entries", func(t *testing.T) {
		for n := 1; n <= 4; n++ {
			check(t, client.XAdd(t.Context(), &redis.XAddArgs{Stream: "jobs", ID: fmt.Sprint(n, "-0"), Values: []any{"n", n}}).Err())
		}
		check(t, client.XGroupCreate(t.Context(), "jobs", "old", "1-0").Err())
		check(t, client.XReadGroup(t.Context(), &redis.XReadGroupArgs{Group: "old", Consumer: "gone", Streams: []string{"jobs", ">"}, Count: 1}).Err())
		r := startTrial(t, with("redis", "streams: jobs, group: old, commit: true"))
		awaitGroup(t, "jobs")
		r.stop(3, `{"entry":{"n":"2"},"stream_key":"jobs","entry_id":"2-0"}`)
	})
	t.Run("a group that starts after the last entry has none read again", func(t *testing.T) {
		check(t, client.XGroupCreate(t.Context(), "jobs", "ahead", "9-0").Err())
		r := startTrial(t, with("redis", "streams: jobs, group: ahead"))
		r.await("from the group's position")
		eventually(t, func() error {
			if clients := client.ClientList(t.Context()).Val(); !strings.Contains(clients, "cmd=xread") {
				return fmt.Errorf("nobody waits for an entry:\n%s", clients)
			}
			return nil
		})
		check(t, client.XAdd(t.Context(), &redis.XAddArgs{Stream: "jobs", ID: "10-0", Values: []any{"n", 10}}).Err())
		r.await(`"entry_id":"10-0"`)
		r.stop(1)
	})
	t.Run("only entries that were trimmed unread are reported", func(t *testing.T) {
		data, last := t.TempDir(), 0
		run := func(added int, kept int64, wanted ...string) string {
			for range added {
				last += 10
				check(t, client.XAdd(t.Context(), &redis.XAddArgs{Stream: "capped", ID: fmt.Sprint(last, "-0"), MaxLen: kept, Values: []any{"n", last}}).Err())
			}
			r := startTrial(t, with("redis", "streams: capped"), "--data-dir", data)
			r.await(fmt.Sprintf(`"entry_id":"%d-0"`, last))
			r.stop(int(kept), wanted...)
			return r.await("")
		}
		if said := run(3, 2) + run(2, 2); strings.Contains(said, "trimmed") {
			t.Errorf("nothing was lost, but it said:\n%s", said)
		}
		run(5, 2, "3 of the entries of capped after 50-0 were trimmed")
	})
	t.Run("a stream that is made anew is read from its beginning", func(t *testing.T) {
		refill := func(word string, entries int) {
			pipe := client.TxPipeline()
			pipe.Del(t.Context(), "anew")
			for n := 1; n <= entries; n++ {
				pipe.XAdd(t.Context(), &redis.XAddArgs{Stream: "anew", ID: fmt.Sprint(n), Values: []any{"v", word, "v", n}})
			}
			_, err := pipe.Exec(t.Context())
			check(t, err)
		}
		spout, data := with("redis", "streams: anew, fields: v"), t.TempDir()
		refill("a", 5)
		r := startTrial(t, spout, "--data-dir", data)
		r.await(`["a","5"]`)
		refill("b", 6)
		r.await(`["b","6"]`)
		refill("", 0)
		eventually(t, func() error {
			if said := r.await(""); strings.Count(said, "because it was deleted") < 2 {
				return fmt.Errorf("it has said:\n%s", said)
			}
			return nil
		})
		refill("b", 7)
		r.await(`["b","7"]`)
		r.stop(5 + 6 + 7)
		for _, step := range []struct {
			word             string
			entries, emitted int
			want             string
		}{{"c", 7, 7, `["c","7"]`}, {"d", 3, 3, `["d","3"]`}, {"d", 2, 0, "has lost its entries after 2-0"}, {"d", 4, 2, `["d","4"]`}} {
			refill(step.word, step.entries)
			r = startTrial(t, spout, "--data-dir", data)
			if r.await(step.want); step.emitted > 0 {
				r.stop(step.emitted)
				continue
			}
			check(t, r.cmd.Process.Signal(os.Interrupt))
			if r.cmd.Wait() == nil || strings.Contains(r.await(""), "\n{") {
				t.Errorf("a run that only reported a loss has succeeded, or emitted:\n%s", r.await(""))
			}
		}
	})
	t.Run("a command that fails alone is rejected", func(t *testing.T) {
		check(t, client.XAdd(t.Context(), &redis.XAddArgs{Stream: "s:full", ID: "18446744073709551615-18446744073709551615", Values: []any{"n", 0}}).Err())
		r := runLines(t, "{\"k\":\"full\",\"n\":1}\n{\"k\":\"free\",\"n\":2}", "k,n", with("redis", "command: xadd, prefix: 's:', key: k"), false)
		expectText(t, r.ok()+r.stderr, "1 tuple was rejected", "exhausted")
		if length := client.XLen(t.Context(), "s:free").Val(); length != 1 {
			t.Errorf("the other stream has %d entries", length)
		}
	})
	t.Run("writes and lookups", func(t *testing.T) {
		check(t, client.RPush(t.Context(), "user:list", "kept").Err())
		const users = `{"id":"a","name":"Old","city":"Oslo"}
{"id":"list","name":"L"}
{"id":"a","name":"FLUSHALL\r\n"}
{"name":"no id"}`
		r := runLines(t, users, "id,name,city", with("redis", "command: hset, prefix: 'user:', key: id, ttl: 1h"), false)
		expectText(t, r.ok()+r.stderr, "2 tuples were rejected")
		if ttl := client.TTL(t.Context(), "user:a").Val(); ttl <= 0 {
			t.Errorf("its time to live is %s", ttl)
		}
		r = runLines(t, "{\"id\":\"a\"}\n{\"id\":\"b\"}\n{\"id\":\"list\"}", "id", with("redis-lookup", "prefix: 'user:', key: id, fields: [name, city]"), true)
		expectText(t, r.ok(`{"name":"FLUSHALL\r\n","city":null,"id":"a"}`, `{"name":null,"city":null,"id":"b"}`)+r.stderr, "1 tuple was rejected")

		check(t, client.HSet(t.Context(), "price:1.5", "net", "10", "tax", "9.50").Err())
		check(t, client.XAdd(t.Context(), &redis.XAddArgs{Stream: "orders", Values: []any{"item", "1.50", "count", "3"}}).Err())
		total := startTrialIn(t, nil, writeFile(t, filepath.Join(t.TempDir(), "total.yaml"), fmt.Sprintf(`
spouts: [{id: orders, %s}]
bolts:
  - {id: item, type: map, with: {fields: {item: decimal(item), count: count}}}
  - {id: price, %s}
  - {id: total, type: map, with: {fields: {total: count * tax, more: net > tax}}}
  - {id: store, %s}
streams: [{from: orders, to: item}, {from: item, to: price}, {from: price, to: total}, {from: total, to: store}]`, with("redis", "streams: orders, fields: [item, count]"),
			with("redis-lookup", "prefix: 'price:', key: item, fields: [net, tax]"), with("redis", "command: hset, prefix: total"))))
		eventually(t, func() error {
			if got := client.HGetAll(t.Context(), "total").Val(); got["total"] != "28.50" || got["more"] != "true" {
				return fmt.Errorf("got %v, after:\n%s", got, total.await(""))
			}
			return nil
		})

		const pairs = `{"a":"x:y","b":"z","v":1}` + "\n" + `{"a":"x","b":"y:z","v":2}`
		runLines(t, pairs, "a,b,v", with("redis", "command: set, key: [a, b], value: v"), false).ok()
		r = runLines(t, pairs+"\n"+`{"a":1,"b":2}`, "a,b", with("redis-lookup", "command: get, key: [a, b], fields: v, missing: reject"), true)
		expectText(t, r.ok(`{"v":"1","a":"x:y","b":"z"}`, `{"v":"2","a":"x","b":"y:z"}`)+r.stderr, "1 tuple was rejected")
	})
}
