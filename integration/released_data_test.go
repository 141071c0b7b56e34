package integration

import (
	"cmp"
	"database/sql"
	"encoding/json"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/gale/gale/exec/rejects"
	"github.com/gale/gale/node/api"
)

// The stored topology first follows its files and rejects some tuples. Once mended, it takes those, and its input ends.
var (
	asStored = []string{"FOLLOW=true", "PRICE=int", "REFUSED=5"}
	asMended = []string{"FOLLOW=false", "PRICE=float", "REFUSED=999"}
)

func ledgerProgram(t *testing.T) string { return built(t, "ledger", "./testdata/released/ledger") }

// endLedger is the arguments that run the ledger to its end, with more tasks than its state was stored by.
var endLedger = []string{"-c", fmt.Sprint("upto=", entriesInAll), "-c", "last=yes", "--", "3"}

// feedTheRest does to the input what happens while gale is upgraded: every file grows, and the log is rotated once more.
func feedTheRest(t *testing.T, dir string) {
	feedSales(t, dir, salesOwed, salesInAll)
	feedLog(t, dir, "packed.gz", 40)
	feedLog(t, dir, "app.log", 50)
	shell(t, dir, nil, "mv app.log.1 app.log.2 && mv app.log app.log.1")
	feedLog(t, dir, "app.log", 60)
	appendTo(t, filepath.Join(dir, "prices.csv"), "4,,e\n")
	appendTo(t, filepath.Join(dir, "prices.jsonl"), `{"sku":"e","price":4}`+"\n")
	writeFile(t, filepath.Join(dir, "guests.txt"), "guest\n")
}

func tableRows(t *testing.T, dir string) (rows []fields, _ error) {
	db, err := sql.Open("sqlite", filepath.Join(dir, "sinks/ids.db"))
	check(t, err)
	defer db.Close()
	var text []byte
	if err := db.QueryRow(`SELECT json_group_array(json_object('id', id, 'word', word)) FROM ids`).Scan(&text); err != nil {
		return nil, err
	}
	for _, row := range byValue(t, text).([]any) {
		rows = append(rows, row.(fields))
	}
	return rows, nil
}

func awaitTable(t *testing.T, dir string, count int) {
	t.Helper()
	eventually(t, func() error {
		rows, err := tableRows(t, dir)
		return cmp.Or(err, sameRows(t, "the table", rows, idRows(count)))
	})
}

func expectQuartile(t *testing.T, dir string) {
	t.Helper()
	const want = entriesInAll * 100 / 4
	eventually(t, func() error {
		var got struct{ Value float64 }
		text, _ := os.ReadFile(filepath.Join(dir, "out/quartile.jsonl")) // there is none at first
		if err := json.Unmarshal(text, &got); err != nil || math.Abs(got.Value-want) > want/100 {
			return fmt.Errorf("the quartile is %s, want %d to within 1%%", text, want)
		}
		return nil
	})
}

func expectRejectedBy(t *testing.T, rejected []rejects.Record, want ...string) {
	t.Helper()
	var got []string
	for _, r := range rejected {
		got = append(got, r.Component)
	}
	if slices.Sort(got); !slices.Equal(got, want) {
		t.Fatalf("tuples are rejected by %v, want %v:\n%s", got, want, jsonOf(t, rejected))
	}
}

func rejectedLocally(t *testing.T, dir string) []rejects.Record {
	text, _ := os.ReadFile(filepath.Join(dir, "data/rejected.jsonl")) // there may be none
	return printedTuples[rejects.Record](t, string(text))
}

// storedRejecters has a bolt for each tuple that a release rejects. Only a torn line of JSON is beyond mending.
var storedRejecters = []string{"csv-prices", "csv-prices", "divided", "json-prices", "json-prices", "json-prices"}

func TestAReleasedLocalFolderCarriesOn(t *testing.T) {
	t.Parallel()
	eachRelease(t, "local", storeLocal, func(t *testing.T, unpack func(*testing.T) string) {
		// The folder owes output either way. If the crash came after the sinks had written it, only their marks say so.
		for _, sinks := range []string{"unwritten", "written"} {
			t.Run("owed output is "+sinks, func(t *testing.T) {
				root := unpack(t)
				dir := filepath.Join(root, "stored")
				copyInto(t, filepath.Join(root, sinks), filepath.Join(dir, "sinks"))
				feedTheRest(t, dir)
				runIn(t, dir, asMended, "run", frozen(t, "stored/topology.yaml"), "--data-dir", "data", "--resend", "--bind", fmt.Sprint("127.0.0.1:", freePorts(t)))
				storedResults().expect(t, dir)
				awaitTable(t, dir, salesInAll)
				expectRejectedBy(t, rejectedLocally(t, dir), "json-prices")
			})
		}
		t.Run("Go", func(t *testing.T) {
			dir := filepath.Join(unpack(t), "ledger")
			runIn(t, dir, nil, append([]string{"run", ledgerProgram(t), "--data-dir", "data"}, endLedger...)...)
			ledgerResults().expect(t, dir)
			expectQuartile(t, dir)
			expectRejectedBy(t, rejectedLocally(t, dir))
		})
	})
}

func (n *node) work(name string) string { return filepath.Join(n.dir, "work", name) }

func (n *node) rejected(name string) []rejects.Record {
	return decoded[[]rejects.Record](n.gale("rejected", name, "--json"))
}

// carryOn takes both topologies to their end, on the node that has their files. The stored one is running, as the release submitted it.
func carryOn(t *testing.T, n *node) {
	dir, results := n.work("stored"), storedResults()
	outputs{"out/logs.jsonl": results["out/logs.jsonl"], "out/greeted.jsonl": results["out/greeted.jsonl"], "sinks/ids.jsonl": idRows(salesInAll),
		"out/csv-count.jsonl": countRows("csv", salesInAll), "out/json-count.jsonl": countRows("json", salesInAll)}.await(t, dir)
	n.gale("get", "stored", "csv-count", "007").ok("40\n")
	n.gale("get", "stored", "json-count", "7").ok("40\n")
	expectRejectedBy(t, n.rejected("stored"), storedRejecters...)
	runGale(t, append([]string{"GALE_DATA_DIR=" + n.dir}, asStored...), "apply", frozen(t, "stored/topology.yaml"), "--dry-run").ok("already runs version 1", "set to 3 by hand")
	runGale(t, append([]string{"GALE_DATA_DIR=" + n.dir}, asMended...), "swap", "stored", frozen(t, "stored/topology.yaml")).ok("version 2,")
	n.gale("rollback", "stored", "--dry-run").ok("the same as version 1", `The state of "csv-tumbling" is kept`)
	n.gale("rejected", "stored", "--resend").ok()
	results.await(t, dir)
	awaitTable(t, dir, salesInAll)
	n.gale("kill", "stored").ok()
	results.expect(t, dir)
	expectRejectedBy(t, n.rejected("stored"), "json-prices")

	n.gale(append([]string{"submit", ledgerProgram(t)}, endLedger...)...).ok()
	ledgerResults().await(t, n.work("ledger"))
	expectQuartile(t, n.work("ledger"))
	expectRejectedBy(t, n.rejected("ledger"))
}

func TestAReleasedClusterCarriesOn(t *testing.T) {
	t.Parallel()
	eachRelease(t, "cluster", storeCluster, func(t *testing.T, unpack func(*testing.T) string) {
		root := unpack(t)
		t.Run("its folders", func(t *testing.T) {
			c := &cluster{t: t, nodes: []*node{newNode(t), newNode(t), newNode(t)}}
			first := c.nodes[0]
			for i, n := range c.nodes {
				copyInto(t, filepath.Join(root, fmt.Sprint("node", i)), n.dir)
			}
			feedTheRest(t, first.work("stored"))
			for i, n := range c.nodes { // every address has changed
				n.start(nil, "--join", c.nodes[(i+1)%3].address)
			}
			c.awaitWhole()
			awaitFigures(t, first.client(first.gale("token").ok()), "stored", func(f api.Figures) error {
				i := slices.IndexFunc(f.Components, func(c api.ComponentFigures) bool { return c.ID == "json-lines" })
				if i < 0 || f.Components[i].Windows[api.AllTime].Emitted < salesInAll {
					return fmt.Errorf("the figures lack what the release counted: %+v", f.Components)
				}
				return nil
			})
			carryOn(t, first)
		})
		t.Run("its backup", func(t *testing.T) {
			token, err := os.ReadFile(filepath.Join(root, "token"))
			check(t, err)
			n := loneNode(t, "GALE_TOKEN="+strings.TrimSpace(string(token)))
			copyInto(t, filepath.Join(root, "node0/work"), n.work(""))
			feedTheRest(t, n.work("stored"))
			n.gale("restore", filepath.Join(root, "backup")).ok()
			carryOn(t, n)
		})
	})
}
