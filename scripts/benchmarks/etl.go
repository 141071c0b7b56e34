//go:build linux

package main

import (
	"bufio"
	"bytes"
	"cmp"
	"compress/gzip"
	"database/sql"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	_ "modernc.org/sqlite" // the driver that gale uses

	"github.com/gale/gale/exec/connector/parse"
	"github.com/gale/gale/exec/tuple"
)

var (
	etlLoop        = &contestant{name: "plain ETL", run: func(b *bench, t *trial) (sample, error) { return b.bulkETL(t, plainETL) }}
	etlExact       = galeETL("exactly-once")
	etlAcked       = galeETL("at-least-once")
	etlExactAt1k   = followedETL("exactly-once")
	etlAckedAt1k   = followedETL("at-least-once")
	etlComparisons = []comparison{
		{figure: rate, ours: etlExact, against: etlLoop, least: 0.8},
		{figure: rate, ours: etlAcked, against: etlLoop, least: 0.8},
		{figure: p50, ours: etlExactAt1k}, {figure: p99, ours: etlExactAt1k},
		{figure: p50, ours: etlAckedAt1k}, {figure: p99, ours: etlAckedAt1k},
	}
)

// accessLog returns the lines that parse, of the file that $ACCESS_LOG names or else of the example's.
func accessLog() (lines []string, err error) {
	text, err := os.ReadFile(cmp.Or(os.Getenv("ACCESS_LOG"), "examples/access-log/access.log"))
	if packed, notPacked := gzip.NewReader(bytes.NewReader(text)); notPacked == nil {
		text, err = io.ReadAll(packed)
	}
	for line := range strings.Lines(string(text)) {
		if parse.Combined().Parse(line, new(tuple.Row)) == nil {
			lines = append(lines, strings.TrimSpace(line)+"\n")
		}
	}
	if err == nil && len(lines) == 0 {
		err = errors.New("no line of the access log parses")
	}
	return lines, err
}

func (t *trial) openHits() (*sql.DB, error) {
	return sql.Open("sqlite", "file:"+filepath.Join(t.folder, "hits.db")+"?_pragma=busy_timeout(5000)&_pragma=journal_mode(WAL)&_pragma=synchronous(FULL)")
}

// checkHits requires each of that many lines to have one row.
func (t *trial) checkHits(lines int) error {
	db, err := t.openHits()
	if err != nil {
		return err
	}
	defer db.Close()
	var rows, distinct int
	if err = db.QueryRow(`SELECT count(status), count(DISTINCT "offset") FROM hits`).Scan(&rows, &distinct); err == nil && (rows != lines || distinct != lines) {
		err = fmt.Errorf("%d lines gave %d rows, of which %d differ", lines, rows, distinct)
	}
	return err
}

// bulkETL times the loading of a whole log, start-up included.
func (b *bench) bulkETL(t *trial, load func(*trial) error) (sample, error) {
	const linesASecond = 50_000 // about what SQLite takes
	lines, err := accessLog()
	if err != nil {
		return sample{}, err
	}
	copies := 1 + b.seconds*linesASecond/len(lines)
	if err := os.WriteFile(filepath.Join(t.folder, "access.log"), []byte(strings.Repeat(strings.Join(lines, ""), copies)), 0o600); err != nil {
		return sample{}, err
	}
	began := time.Now()
	if err := load(t); err != nil {
		return sample{}, err
	}
	return sample{Rate: float64(copies*len(lines)) / time.Since(began).Seconds()}, t.checkHits(copies * len(lines))
}

// plainETL stores what gale would, with the same parser and driver, in one goroutine.
func plainETL(t *trial) error {
	const rowsACommit = 10_000
	file, err := os.Open(filepath.Join(t.folder, "access.log"))
	if err != nil {
		return err
	}
	defer file.Close()
	db, err := t.openHits()
	if err != nil {
		return err
	}
	defer db.Close()
	format, lines := parse.Combined(), bufio.NewScanner(file)
	schema := &tuple.Schema{Fields: format.Fields()}
	if _, err := db.Exec(`CREATE TABLE hits (` + strings.Join(schema.Fields, ", ") + `, file, "offset", host)`); err != nil {
		return err
	}
	var row tuple.Row
	host, _ := os.Hostname() // any text will do
	for offset, more := 0, true; more; {
		tx, err := db.BeginTx(t.ctx, nil)
		if err != nil {
			return err
		}
		insert, err := tx.Prepare("INSERT INTO hits VALUES (?" + strings.Repeat(", ?", len(schema.Fields)+2) + ")")
		for n := 0; n < rowsACommit && err == nil; n++ {
			if more = lines.Scan(); !more {
				break
			}
			_ = format.Parse(lines.Text(), row.Reset()) // accessLog has passed it
			encoded, _ := row.Encoded()
			values := tuple.New(schema, 0, string(encoded)).Values()
			values[2] = values[2].(time.Time).UTC().Format("2006-01-02T15:04:05.000000000Z")
			_, err = insert.Exec(append(values, "access.log", offset, host)...)
			offset += len(lines.Bytes()) + 1
		}
		if err = errors.Join(err, tx.Commit()); err != nil {
			return err
		}
	}
	return lines.Err()
}

func (b *bench) startETL(t *trial, guarantee string, follow bool) (*process, error) {
	topology := fmt.Sprintf(`
config: {topology.guarantee: %s}
spouts: [{id: lines, type: file, with: {paths: access.log, follow: %t}}]
bolts: [{id: parse, type: parse, with: {format: combined}}, {id: store, type: sql, with: {url: "sqlite:hits.db", table: hits}}]
streams: [{from: lines, to: parse}, {from: parse, to: store}]`, guarantee, follow)
	return b.startTopology(t, "etl.yaml", topology)
}

func galeETL(guarantee string) *contestant {
	return &contestant{name: "gale ETL " + guarantee, run: func(b *bench, t *trial) (sample, error) {
		return b.bulkETL(t, func(t *trial) error {
			p, err := b.startETL(t, guarantee, false)
			if err != nil {
				return err
			}
			return t.wait(p)
		})
	}}
}

// followedETL appends a line each millisecond, and times each from when it was due until a reader sees its row.
func followedETL(guarantee string) *contestant {
	return &contestant{name: "gale ETL " + guarantee + " at 1k/s", run: func(b *bench, t *trial) (sample, error) {
		lines, err := accessLog()
		if err != nil {
			return sample{}, err
		}
		log, err := os.Create(filepath.Join(t.folder, "access.log"))
		if err != nil {
			return sample{}, err
		}
		defer log.Close()
		db, err := t.openHits()
		if err != nil {
			return sample{}, err
		}
		defer db.Close()
		if err := db.Ping(); err != nil {
			return sample{}, err
		}
		p, err := b.startETL(t, guarantee, true)
		// The first line only shows that gale is up. Times count from its row.
		var began time.Time
		var delays []float64
		total := 1 + 1000*b.seconds
		due := func(line int) time.Time { return began.Add(time.Duration(line) * time.Millisecond) }
		for written, seen := 0, 0; err == nil && seen < total; time.Sleep(250 * time.Microsecond) {
			for ; err == nil && written < total && (written == 0 || seen > 0 && time.Now().After(due(written))); written++ {
				_, err = log.WriteString(lines[written%len(lines)])
			}
			var rows int
			_ = db.QueryRow("SELECT max(rowid) FROM hits").Scan(&rows) // at first there is no table
			for ; seen < rows; seen++ {
				if seen == 0 {
					began = time.Now()
				} else {
					delays = append(delays, time.Since(due(seen)).Seconds())
				}
			}
			if !p.running() || t.ctx.Err() != nil {
				err = errors.New("it did not finish")
			}
		}
		if err != nil {
			return sample{}, err
		}
		slices.Sort(delays)
		return sample{P50: delays[len(delays)/2], P99: delays[len(delays)*99/100]}, t.checkHits(total)
	}}
}
