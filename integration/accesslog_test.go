package integration

import (
	"bytes"
	"compress/gzip"
	"database/sql"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	_ "modernc.org/sqlite"

	"github.com/gale/gale/exec/rejects"
)

const accessLogTopology = `name: traffic
config: {db.password: "${ENV-DB_PASSWORD}"}
spouts:
  - {id: lines, type: file, with: {paths: [access.log]}}
bolts:
  - {id: parse, type: parse, with: {format: combined}, parallelism: 3}
  - {id: store, type: sql, with: {url: "sqlite:hits.db", table: hits}}
streams:
  - {from: lines, to: parse}
  - {from: parse, to: store}
`

// cutLine is the number of the line that is cut off, in both logs.
const cutLine = 8899

// logTotals is what the lines that parse add up to.
type logTotals struct{ rows, notFound, bytes, noBytes int64 }

func generateLog() (log string, want logTotals) {
	var lines strings.Builder
	for n := 1; n <= 10_000; n++ {
		status, size := 200, fmt.Sprint(n)
		switch {
		case n == cutLine:
			lines.WriteString(`192.0.2.1 - - [17/May/2015:10:05:03 +0000] "GET /cut HTTP/1.1" 200 1 "-" "Mozi` + "\n")
			continue
		case n%50 == 0:
			status, size = 404, "-"
			want.notFound++
			want.noBytes++
		default:
			want.bytes += int64(n)
		}
		want.rows++
		fmt.Fprintf(&lines, `192.0.2.%d - - [17/May/2015:10:05:03 +0000] "GET /%d HTTP/1.1" %d %s "-" "curl"`+"\n", n%250, n, status, size)
	}
	return lines.String(), want
}

func TestAccessLogIntoSQLite(t *testing.T) {
	t.Run("generated", func(t *testing.T) {
		log, want := generateLog()
		loadAccessLog(t, log, want)
	})
	// A real server's log is too large for the repository, and is used where it lies beside it.
	if packed, err := os.ReadFile(filepath.Join("..", "..", "shared", "data", "access.log.gz")); err == nil {
		t.Run("real", func(t *testing.T) {
			reader, err := gzip.NewReader(bytes.NewReader(packed))
			check(t, err)
			log, err := io.ReadAll(reader)
			check(t, err)
			loadAccessLog(t, string(log), logTotals{rows: 9999, notFound: 213, bytes: 2_747_282_505, noBytes: 669})
		})
	}
}

func loadAccessLog(t *testing.T, log string, want logTotals) {
	const secret = "correct-horse-battery"
	c := startCluster(t, 3)
	_, followers := c.leader()
	home, other := followers[0], followers[1]
	work := filepath.Join(home.dir, "work", "traffic")
	writeFile(t, filepath.Join(work, "access.log"), log)
	file := writeFile(t, filepath.Join(t.TempDir(), "traffic.yaml"), accessLogTopology)
	env := []string{"GALE_ADDR=" + home.address, "GALE_TOKEN=" + c.token, "DB_PASSWORD=" + secret}
	runGale(t, env, "submit", file).ok("Uploaded 1 file", "pinned to node "+home.id, `"store"`, work)

	status := awaitAcked(other, "traffic", "lines", 10_000)
	other.gale("kill", "traffic").ok("no tuple left in flight")
	if failed := componentOf(status, "lines").Failed; failed != 0 {
		t.Errorf("%d lines were replayed", failed)
	}
	db, err := sql.Open("sqlite", filepath.Join(work, "hits.db"))
	check(t, err)
	defer db.Close()
	var got logTotals
	check(t, db.QueryRow("SELECT count(*), sum(status = 404), sum(bytes), sum(bytes IS NULL) FROM hits").
		Scan(&got.rows, &got.notFound, &got.bytes, &got.noBytes))
	if got != want {
		t.Errorf("the table has %+v, want %+v", got, want)
	}

	// Whichever node is lost, the rejected line is on another.
	cut := strings.Split(log, "\n")[cutLine-1]
	for i, lost := range c.nodes {
		lost.crash()
		rejected := decoded[[]rejects.Record](c.nodes[(i+1)%3].gale("rejected", "traffic", "--json"))
		if len(rejected) != 1 || rejected[0].Component != "parse" || rejected[0].Cause == "" {
			t.Fatalf("the rejected tuples are %+v", rejected)
		}
		expectText(t, string(rejected[0].Tuple), strings.ReplaceAll(cut, `"`, `\"`))
		lost.start(nil)
		c.awaitWhole()
	}
	other.gale("rejected", "traffic").ok("cause: ", "1 tuple set aside")
	other.gale("kill", "traffic", "--purge").ok("discarded")
	other.gale("rejected", "traffic").fails("no topology named")

	for _, n := range c.nodes {
		check(t, filepath.WalkDir(filepath.Dir(n.dir), func(path string, _ fs.DirEntry, _ error) error {
			if content, _ := os.ReadFile(path); bytes.Contains(content, []byte(secret)) {
				return fmt.Errorf("%s holds a secret in the clear", path)
			}
			return nil
		}))
	}
}
