//go:build linux

package main

import (
	"bufio"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	_ "github.com/go-sql-driver/mysql" // the driver that gale uses
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"

	"github.com/gale/gale/exec/connector/parse"
	"github.com/gale/gale/exec/tuple"
)

var (
	postgresComparisons = sinkComparisons(sinkJob{name: "PostgreSQL", start: (*dbServer).startPostgres, text: "TEXT", time: "TIMESTAMPTZ", store: copyHits})
	mySQLComparisons    = sinkComparisons(sinkJob{name: "MariaDB", start: (*dbServer).startMariaDB, text: "LONGTEXT CHARACTER SET utf8mb4", time: "DATETIME(6)", store: insertHits})

	hitColumns = append(parse.Combined().Fields(), "file", "offset", "host")
)

// sinkJob loads an access log into a server's table hits. If keyed, each row is an upsert on its line's offset.
type sinkJob struct {
	name  string
	keyed bool
	start func(*dbServer, *trial) error
	// The plain program makes the table with the types that gale gives, and stores each transaction's rows by store.
	text, time string
	store      func(ctx context.Context, conn *sql.Conn, keyed bool, rows [][]any) error
}

func sinkComparisons(j sinkJob) (all []comparison) {
	for _, how := range []string{"appending to ", "upserting into "} {
		ours, plain := j.timed("gale "+how+j.name, j.byGale), j.timed("plain program "+how+j.name, j.byProgram)
		all = append(all, comparison{figure: rate, ours: ours, against: plain, least: 0.8}, comparison{figure: cpu, ours: ours, against: plain})
		j.keyed = true
	}
	return all
}

// sinkLog has 80,000 lines for each second of a round. Its answer is the sum of their statuses and that of their offsets.
func sinkLog(b *bench) (*inputFile, error) {
	return b.once("sinks.log", func(w *bufio.Writer, f *inputFile) error {
		visits, err := readVisits()
		for offset := 0; err == nil && f.lines < b.seconds*80_000; f.lines++ {
			v := visits[f.lines%len(visits)]
			f.answer["status"] += v.Status
			f.answer["offset"] += int64(offset)
			_, err = w.WriteString(v.parts[0] + "\n")
			offset += len(v.parts[0]) + 1
		}
		return err
	})
}

// timed counts the CPU time of client and server together.
func (j sinkJob) timed(name string, load func(b *bench, t *trial, s *dbServer, path string) error) *contestant {
	return &contestant{name: name, run: func(b *bench, t *trial) (sample, error) {
		f, err := sinkLog(b)
		s := &dbServer{folder: filepath.Join(t.folder, "server")}
		if err = errors.Join(err, os.Mkdir(s.folder, 0o700)); err != nil {
			return sample{}, err
		}
		defer s.stop()
		if err := j.start(s, t); err != nil {
			return sample{}, err
		}
		began, before := time.Now(), s.cpu()
		if err := load(b, t, s, f.path); err != nil {
			return sample{}, err
		}
		result := sample{Rate: float64(f.lines) / time.Since(began).Seconds(), CPUPerLine: (t.cpu() + s.cpu() - before) / float64(f.lines)}
		var got [3]int64
		err = s.db.QueryRowContext(t.ctx, `SELECT count(*), sum(status), sum("offset") FROM hits`).Scan(&got[0], &got[1], &got[2])
		if want := [3]int64{int64(f.lines), f.answer["status"], f.answer["offset"]}; err == nil && got != want {
			err = fmt.Errorf("the rows, their statuses and their offsets add up to %d, where %d were due", got, want)
		}
		return result, err
	}}
}

func (j sinkJob) byGale(b *bench, t *trial, s *dbServer, path string) error {
	key := ""
	if j.keyed {
		key = ", key: offset"
	}
	topology := fmt.Sprintf(`
config: {topology.guarantee: exactly-once}
spouts: [{id: lines, type: file, with: {paths: %q}}]
bolts: [{id: parse, type: parse, with: {format: combined}}, {id: store, type: sql, with: {url: %q, table: hits%s}}]
streams: [{from: lines, to: parse}, {from: parse, to: store}]`, path, s.url, key)
	return b.runTopology(t, "job.yaml", topology)
}

// byProgram stores what gale would, with the same parser and driver, in one goroutine.
func (j sinkJob) byProgram(_ *bench, t *trial, s *dbServer, path string) error {
	const rowsACommit = 10_000
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	conn, err := s.db.Conn(t.ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	columns := fmt.Sprintf(`client %[1]s, "user" %[1]s, time %[2]s, method %[1]s, path %[1]s, protocol %[1]s, status BIGINT, bytes BIGINT,
		referrer %[1]s, agent %[1]s, file %[1]s, "offset" BIGINT, host %[1]s`, j.text, j.time)
	if j.keyed {
		columns += `, UNIQUE ("offset")`
	}
	_, err = conn.ExecContext(t.ctx, "CREATE TABLE hits ("+columns+")")
	format, lines := parse.Combined(), bufio.NewScanner(file)
	schema := &tuple.Schema{Fields: hitColumns}
	host, _ := os.Hostname() // any text will do
	var row tuple.Row
	var rows [][]any
	for offset := int64(0); err == nil && lines.Scan(); offset += int64(len(lines.Bytes())) + 1 {
		_ = format.Parse(lines.Text(), row.Reset()) // accessLog has passed it
		encoded, _ := row.Text(path).Int(offset).Text(host).Encoded()
		rows = append(rows, tuple.New(schema, 0, string(encoded)).Values())
		if len(rows) == rowsACommit {
			err, rows = j.store(t.ctx, conn, j.keyed, rows), rows[:0]
		}
	}
	if err == nil && len(rows) > 0 {
		err = j.store(t.ctx, conn, j.keyed, rows)
	}
	return errors.Join(err, lines.Err())
}

// updateAll sets each column to a value, in which %[1]s is the column's name.
func updateAll(value string) string {
	var set []string
	for _, name := range hitColumns {
		if name != "offset" {
			set = append(set, fmt.Sprintf("%[1]s = "+value, `"`+name+`"`))
		}
	}
	return strings.Join(set, ", ")
}

// copyHits uses a binary COPY, for upserts by way of a temporary table.
func copyHits(ctx context.Context, conn *sql.Conn, keyed bool, rows [][]any) error {
	return conn.Raw(func(raw any) error {
		return pgx.BeginFunc(ctx, raw.(*stdlib.Conn).Conn(), func(tx pgx.Tx) error {
			if !keyed {
				_, err := tx.CopyFrom(ctx, pgx.Identifier{"hits"}, hitColumns, pgx.CopyFromRows(rows))
				return err
			}
			_, err := tx.Exec(ctx, "CREATE TEMPORARY TABLE IF NOT EXISTS staged (LIKE hits) ON COMMIT DELETE ROWS")
			if err == nil {
				_, err = tx.CopyFrom(ctx, pgx.Identifier{"staged"}, hitColumns, pgx.CopyFromRows(rows))
			}
			if err == nil {
				_, err = tx.Exec(ctx, `INSERT INTO hits SELECT * FROM staged ON CONFLICT ("offset") DO UPDATE SET `+updateAll("excluded.%[1]s"))
			}
			return err
		})
	})
}

// insertHits uses a prepared statement of many rows. LOAD DATA LOCAL is off by default in MySQL, and turns errors into warnings.
func insertHits(ctx context.Context, conn *sql.Conn, keyed bool, rows [][]any) error {
	const rowsAStatement = 500
	tx, err := conn.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer tx.Rollback() //nolint:errcheck // it does nothing after a commit
	var insert *sql.Stmt
	for batch := range slices.Chunk(rows, rowsAStatement) {
		if insert == nil || len(batch) < rowsAStatement {
			row := "(?" + strings.Repeat(", ?", len(hitColumns)-1) + ")"
			text := "INSERT INTO hits VALUES " + row + strings.Repeat(", "+row, len(batch)-1)
			if keyed {
				text += " ON DUPLICATE KEY UPDATE " + updateAll("VALUES(%[1]s)")
			}
			if insert, err = tx.PrepareContext(ctx, text); err != nil {
				return err
			}
		}
		if _, err := insert.ExecContext(ctx, slices.Concat(batch...)...); err != nil {
			return err
		}
	}
	return tx.Commit()
}
