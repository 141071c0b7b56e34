package integration

import (
	"database/sql"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/gale/gale/node/api"
)

// recipe returns the first block of a language under a heading of docs/deploying.md.
func recipe(t *testing.T, heading, language string) string {
	_, section, _ := strings.Cut(manual(t)["../docs/deploying.md"], "\n## "+heading+"\n")
	section, _, _ = strings.Cut(section, "\n## ")
	found := regexp.MustCompile("(?s)```" + language + "\n(.*?)```").FindStringSubmatch(section)
	if found == nil {
		t.Fatalf("there is no %s block under %q", language, heading)
	}
	return found[1]
}

// createLasting makes a topic that keeps records of any age.
func (s *kafkaServer) createLasting(t *testing.T, topic string, partitions int32) {
	eventually(t, func() error {
		_, err := s.admin.CreateTopic(t.Context(), partitions, 1, map[string]*string{"retention.ms": new("-1")}, topic)
		return err
	})
}

func produceAt(t *testing.T, client *kgo.Client, topic string, partition int32, at, value string) {
	stamp, err := time.Parse(time.RFC3339, at)
	check(t, err)
	check(t, client.ProduceSync(t.Context(), &kgo.Record{Topic: topic, Partition: partition, Value: []byte(value), Timestamp: stamp}).FirstErr())
}

func testTheRecipesForDeploying(t *testing.T, s *kafkaServer) {
	n, dir, client := loneNode(t), t.TempDir(), s.client(t)
	s.createLasting(t, "placed", 2) // another test has the topic that the recipe names
	order := func(id int, day string) {
		produceAt(t, client, "placed", int32(id%2), "2026-03-"+day+":00:00Z", fmt.Sprintf(`{"id":%d,"price":10,"count":%d}`, id, id))
	}
	path := filepath.Join(dir, "orders.db")
	awaitTotals := func(want string) {
		t.Helper()
		db, err := sql.Open("sqlite", path)
		check(t, err)
		defer db.Close()
		eventually(t, func() error {
			var got string
			if err := db.QueryRow("SELECT group_concat(total, ' ') FROM (SELECT CAST(total AS integer) AS total FROM orders ORDER BY id)").Scan(&got); err != nil || got != want {
				return fmt.Errorf("the totals are %q, want %q: %w", got, want, err)
			}
			return nil
		})
	}
	good := strings.NewReplacer("kafka:9092", s.address(), "topics: orders", "topics: placed", "${SECRET-ORDERS_DB}", "sqlite:"+path).Replace(recipe(t, "Redoing yesterday", "yaml"))
	good += "config: {password: '${SECRET-ORDERS_DB}'}\n"
	file := writeFile(t, filepath.Join(dir, "orders", "topology.yaml"), good)
	writeFile(t, filepath.Join(dir, "password.txt"), "hush\n")
	bin := []string{inPath(filepath.Dir(galeBinary(t))), "START=earliest", "END="}
	admin := slices.Concat(bin, n.as(n.gale("token").ok()))
	ci := slices.Concat(bin, n.as(n.gale("token", "--role", "deploy", "--name", "ci").ok()))

	shell(t, dir, admin, recipe(t, "Secrets", "sh"))
	order(1, "29T23")
	expectText(t, shell(t, dir, ci, recipe(t, "From CI", "sh")), "dry run", "orders is active")
	expectText(t, shell(t, dir, ci, recipe(t, "From CI", "sh")), "unchanged")
	awaitTotals("10")

	// The bad version fails no tuple, so no trial can catch it.
	writeFile(t, file, strings.Replace(good, "price * count", "price + count", 1))
	order(2, "30T00")
	awaitTotals("10 20")
	shell(t, dir, ci, "gale apply orders/topology.yaml --no-trial")
	order(3, "30T12")
	awaitTotals("10 20 13")
	label := decoded[api.Timeline](n.gale("history", "orders", "--json")).Savepoints
	swap := label[slices.IndexFunc(label, func(p api.Savepoint) bool { return strings.HasPrefix(p.Label, "auto-swap") })].Label
	shell(t, dir, ci, regexp.MustCompile(`auto-swap-\w+`).ReplaceAllString(recipe(t, "Undoing a bad version", "sh"), swap))
	awaitTotals("10 20 30")

	order(4, "31T00")
	order(5, "31T01")
	awaitTotals("10 20 30 40 50")
	writeFile(t, file, strings.Replace(good, "price * count", "2 * price * count", 1))
	shell(t, dir, append(ci, "GALE_SECRET_ORDERS_DB=hush"), recipe(t, "Redoing yesterday", "sh"))
	awaitTotals("10 40 60 40 50")

	shell(t, dir, ci, "START=2026-03-31T01:00:00Z END=latest gale apply orders/topology.yaml --name orders-redo")
	eventually(t, func() error { return expectIn(n.gale("status", "orders-redo").ok(), "read to its end") })
	shell(t, dir, ci, "gale kill orders-redo --purge")
	awaitTotals("10 40 60 40 100")
}

func testAChangedStartAndAnEnd(t *testing.T, s *kafkaServer) {
	n, client, out := loneNode(t), s.client(t), filepath.Join(t.TempDir(), "out.jsonl")
	s.createLasting(t, "days", 1)
	for i, value := range []string{"a", "b", "c", "d"} {
		produceAt(t, client, "days", 0, fmt.Sprintf("2026-03-0%dT00:00:00Z", i+1), value)
	}
	file := func(options string, edits ...string) string {
		return writeFile(t, filepath.Join(t.TempDir(), "days.yaml"), strings.NewReplacer(edits...).Replace(fmt.Sprintf(`
spouts: [{id: in, type: kafka, with: {brokers: '%s', topics: days, group: days, %s}}]
bolts: [{id: pick, type: map, with: {fields: {v: value}}}, {id: out, type: file, with: {path: %q}}]
streams: [{from: in, to: pick}, {from: pick, to: out}]
`, s.address(), options, out)))
	}
	letters := func(lines string) (found string) {
		for _, match := range regexp.MustCompile(`"v":"(\w)"`).FindAllStringSubmatch(lines, -1) {
			found += match[1]
		}
		return found
	}
	await := func(want string) {
		t.Helper()
		eventually(t, func() error {
			if text, _ := os.ReadFile(out); letters(string(text)) != want {
				return fmt.Errorf("it wrote %q, want %q", letters(string(text)), want)
			}
			return nil
		})
	}
	const second, third = "start: 2026-03-02T00:00:00Z", "start: 2026-03-03T00:00:00Z"

	n.gale("apply", file("start: earliest")).ok()
	await("abcd")
	s.awaitNoLag(t, "days", "days") // so the group too would overrule a new start
	n.gale("swap", "days", file(third)).fails(`the start of "in" has changed`, "--drop-positions")
	n.gale("apply", file(third), "--dry-run").fails("--keep-positions")
	n.gale("apply", file(second, "v: value", "v: int(value)"), "--drop-positions").fails("failed its trial")
	n.gale("apply", file(third), "--drop-positions").ok(`The positions of "in" are dropped`)
	await("abcdcd")
	n.gale("kill", "days").ok()
	n.gale("submit", file(second)).fails("has changed")
	n.gale("submit", file(second), "--keep-positions").ok()
	produceAt(t, client, "days", 0, "2026-03-05T00:00:00Z", "e")
	await("abcdcde")
	s.awaitNoLag(t, "days", "days")
	n.gale("kill", "days").ok()

	run := func(options string, args ...string) result {
		return runGale(t, nil, append([]string{"run", file(options, fmt.Sprintf("type: file, with: {path: %q}", out), "type: print")}, args...)...)
	}
	expect := func(want, options string, args ...string) {
		t.Helper()
		if got := letters(run(options, args...).ok()); got != want {
			t.Errorf("%s %s gave %q, want %q", options, args, got, want)
		}
	}
	data := []string{"--data-dir", t.TempDir()}
	expect("bc", second+", end: 2026-03-04T00:00:00Z", data...)
	expect("de", second+", end: latest", data...)
	produceAt(t, client, "days", 0, "2026-03-06T00:00:00Z", "f")
	expect("", second+", end: latest", data...)
	run(third+", end: latest", data...).fails("has changed")
	expect("cdef", third+", end: latest", append(data, "--drop-positions")...)
	expect("cdef", third+", end: "+time.Now().Format(time.RFC3339))
	produceAt(t, client, "days", 0, time.Now().Add(50*time.Minute).Format(time.RFC3339), "g")
	expect("cdef", third+", end: "+time.Now().Add(40*time.Minute).Format(time.RFC3339))
	run(third + ", end: 2026-03-03T00:00:00Z").fails("end must be after start")
	run("end: soon").fails("end must be latest, or a time")
	if group, _ := s.admin.FetchOffsets(t.Context(), "days"); group["days"][0].At != 5 {
		t.Errorf("the group has moved to %+v", group)
	}
}
