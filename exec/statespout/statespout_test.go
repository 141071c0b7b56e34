package statespout

import (
	"database/sql"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/gale/gale/exec/connector/lookup"
	"github.com/gale/gale/exec/connector/parse"
	"github.com/gale/gale/exec/topology"
	"github.com/gale/gale/exec/topologytest"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	const clean = "1=a b;2=c;"
	for content, want := range map[string]string{
		"id,value\n1,a b\n2,c":                                         clean,
		"\ufeffvalue;x;id\r\n\r\n\"a b\";;1\r\n;;\r\nc;; 2\r\n":        clean,
		"id\tvalue\r1\ta b\r2\tc\r":                                    clean,
		`[{"id": 1, "value": "a b"}, {"id": "2", "value": "c"}]`:       clean,
		"{\"id\":1,\"value\":\"a b\"}\r\n\n{\"id\":2,\"value\":\"c\"}": clean,
		`{"id": 9007199254740993, "value": 1.5}`:                       "9007199254740993=1.5;",
		"id,value\n":                                                   "",
		"":                                                             "it is empty",
		"Zones\nsep=;\n\nID;Value;\n1;a b;\nID;Value;\n2;c;\n":         clean,
		"\xff\xfei\x00d\x00,\x00v\x00a\x00l\x00u\x00e\x00\n\x001\x00,\x00\xe9\x00": "1=é;",
		"id,value\n1,\"a\nb\"\n2,\n":    "1=a\nb;2=<nil>;",
		"id,value,value\n1,a,b":         `line 2: the file's header has the column "value" twice`,
		"title\nid,value\n1,a\n2,\"b\n": "line 4: not a CSV record",
		"id,value\n1,\xe9":              "it is not UTF-8",
		"id;val\n1;a":                   `it has no header with the columns ["id" "value"]; it begins "id;val\n1;a"`,
		"id,value\n1,a\n\n1,b":          `line 4: two rows have the id "1"`,
		"id,value\n1,a,b":               "line 2: the row has 3 cells",
		"id,value\n,a":                  `line 2: a row has no "id"`,
		`[{"id": 1}, {"id"`:             "line 1: this is not JSON",
		"id,value\n1,2\nTotal,2\n,\n":   "line 3: the row looks like a row of totals",
		"id,value\nTotal,2\n1,2":        "Total=2;1=2;",
		"id,value\n1,a\nTotal,Paris":    "1=a;Total=Paris;",
		`{"id": 1}}`:                    "line 1: this is not JSON",
	} {
		var got string
		add := adder("id", func(id string, values ...any) { got += fmt.Sprint(id, "=", values[1], ";") })
		if err := parse.Document([]byte(content), []string{"id", "value"}, add); err != nil && (want == "" || !strings.HasPrefix(err.Error(), want)) || err == nil && got != want {
			t.Errorf("%q: got %q, %v; want %q", content, got, err, want)
		}
	}
}

// follow runs a lookup on a source. Expect waits until a key has a value.
func follow(t *testing.T, topo *topology.Topology, source topology.Subscription, test func(c *topologytest.Cluster, expect func(key any, value string))) {
	type query struct{ Key any }
	queries := topologytest.AddFeeder[query](topo, "queries")
	options := LookupOptions{Options: lookup.Options{Key: []string{"key"}, Fields: []string{"value"}}}
	bolt, err := AddLookup(topo, "lookup", 2, options, topology.As[topology.Tuple](queries).Shuffle())
	check(t, err)
	found := topologytest.Capture(topo, "found", 1, bolt.Subscribes(source).Shuffle())
	topologytest.Run(t, topo, func(t *testing.T, c *topologytest.Cluster) {
		test(c, func(key any, value string) {
			t.Helper()
			c.Advance(10 * time.Second)
			before := len(found.All())
			queries.Feed(query{key}, query{key})
			c.Wait()
			if got := fmt.Sprint(found.All()[before:]); got != fmt.Sprintf(`[{"value":%s} {"value":%[1]s}]`, value) {
				t.Errorf("%v has %s, want %s", key, got, value)
			}
		})
	})
}

func TestKnobsOutliveTheirWorkers(t *testing.T) {
	topo := topology.New("test").Set("topology.workers", 2)
	follow(t, topo, AddKnobs(topo, "knobs", map[string]string{"limit": "5"}).All(), func(c *topologytest.Cluster, expect func(any, string)) {
		expect("limit", `"5"`)
		c.Set("limit", "7")
		expect("limit", `"7"`)
		c.KillWorker(1)
		c.KillWorker(2)
		expect("limit", `"7"`)
	})
}

func TestABrokenFileLeavesTheRecordsAsTheyWere(t *testing.T) {
	topo, path := topology.New("test"), filepath.Join(t.TempDir(), "zones.csv")
	save := func(content string) { check(t, os.WriteFile(path, []byte(content), 0o600)) }
	save("id,value\n1,a\n2,b\n")
	follow(t, topo, AddFile(topo, "file", path, Columns{"id", []string{"value"}}).All(), func(c *topologytest.Cluster, expect func(any, string)) {
		expect(1, `"a"`)
		save("id,value\n1\n")
		expect(2, `"b"`)
		if task := c.Tasks("file")[0]; task.LastError == nil || !strings.Contains(task.LastError.Message, path+": line 2") {
			t.Errorf("the spout shows %+v", task)
		}
		save("id,value\n1,changed\n")
		expect("1", `"changed"`)
		expect(2, "null")
	})
}

func TestATableIsFollowed(t *testing.T) {
	topo, path := topology.New("test"), filepath.Join(t.TempDir(), "zones.db")
	run := func(statements string) {
		db, err := sql.Open("sqlite", path)
		check(t, err)
		defer db.Close()
		_, err = db.Exec(statements)
		check(t, err)
	}
	run(`CREATE TABLE "odd ""name" (id, value); INSERT INTO "odd ""name" VALUES (1, 'a'), (2, 7)`)
	rows, err := AddTable(topo, "table", TableOptions{Columns{"id", []string{"value"}}, "sqlite:" + path, `odd "name`, time.Second})
	check(t, err)
	follow(t, topo, rows.All(), func(_ *topologytest.Cluster, expect func(any, string)) {
		expect(2, "7")
		run(`DELETE FROM "odd ""name" WHERE id = 2; UPDATE "odd ""name" SET value = 'b'`)
		expect(2, "null")
		run(`ALTER TABLE "odd ""name" DROP COLUMN value`)
		expect(1, `"b"`)
	})
}
