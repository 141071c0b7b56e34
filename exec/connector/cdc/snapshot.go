package cdc

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/jackc/pglogrepl"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
)

// snapshot is a query of the whole table, as it was at the place in the log where a new slot begins.
type snapshot struct {
	*reader
	results *pgconn.MultiResultReader
	rows    *pgconn.ResultReader
	since   pglogrepl.LSN
	files   string
	// unread is about how many bytes are to come.
	unread, count int64
}

const sizeQuery = `SELECT coalesce(sum(pg_relation_size(relid)), pg_relation_size($1))::bigint FROM pg_partition_tree($1::oid::regclass)`

func (r *reader) beginCopy(ctx context.Context) (batch, error) {
	s := &snapshot{reader: r, files: r.table.files()}
	bounded, cancel := context.WithTimeout(ctx, askTime)
	defer cancel()
	if err := r.catalog.QueryRow(bounded, sizeQuery, r.table.oid).Scan(&s.unread); err != nil {
		return batch{}, err
	} else if err := dropSlot(bounded, r.catalog, r.slotName); err != nil {
		return batch{}, err
	} else if err := r.log.Exec(bounded, "BEGIN READ ONLY ISOLATION LEVEL REPEATABLE READ").Close(); err != nil {
		return batch{}, err
	}
	made, err := pglogrepl.CreateReplicationSlot(ctx, r.log, pgx.Identifier{r.slotName}.Sanitize(), "pgoutput",
		pglogrepl.CreateReplicationSlotOptions{Temporary: r.task.Temporary(), SnapshotAction: "USE_SNAPSHOT"})
	if err == nil {
		s.since, err = pglogrepl.ParseLSN(made.ConsistentPoint)
	}
	if err != nil {
		return batch{}, fmt.Errorf("make the slot %s: %w", r.slotName, err)
	}
	s.results = r.log.Exec(ctx, s.query())
	if !s.results.NextResult() {
		return batch{}, errors.Join(errors.New("the server gave no rows"), s.results.Close())
	}
	s.rows, r.step, r.copying = s.results.ResultReader(), s.read, true
	return s.read(ctx)
}

const blocksQuery = `SELECT EXISTS (SELECT FROM pg_locks WHERE NOT granted AND $1 = ANY (pg_blocking_pids(pid)))`

// blocks reports whether a session waits for the reading to end, as ALTER TABLE does. All the table's later users then wait behind that.
func (r *reader) blocks(ctx context.Context) (blocks bool) {
	ctx, cancel := context.WithTimeout(ctx, askTime)
	defer cancel()
	return r.catalog.QueryRow(ctx, blocksQuery, int64(r.log.PID())).Scan(&blocks) == nil && blocks
}

// query leaves out the tables that inherit from it, as the publication does.
func (s *snapshot) query() string {
	var names []string
	for _, c := range s.selected.columns {
		names = append(names, pgx.Identifier{c.Name}.Sanitize())
	}
	from := "ONLY " + s.table.name
	if s.table.partitioned() {
		from = s.table.name
	}
	return fmt.Sprintf("SELECT %s FROM %s", strings.Join(names, ", "), from)
}

func (s *snapshot) read(ctx context.Context) (batch, error) {
	var records []record
	cells := make([]cell, len(s.selected.columns))
	for size := 0; len(records) < batchChanges && size < batchBytes; s.count++ {
		if !s.rows.NextRow() {
			return s.finish(ctx, records)
		}
		for i, text := range s.rows.Values() {
			cells[i], size, s.unread = cell{text: text}, size+len(text), s.unread-int64(len(text))
		}
		records = s.selected.appendChange(records, nil, cells, false)
	}
	b := s.advance(position{}, records...)
	b.Behind, b.Lag, b.Note = []string{partition}, new(max(s.unread, 1)), fmt.Sprintf("reading the table: %d rows so far", s.count)
	return b, nil
}

func (s *snapshot) finish(ctx context.Context, records []record) (batch, error) {
	ctx, cancel := context.WithTimeout(ctx, askTime)
	defer cancel()
	if err := s.results.Close(); err != nil {
		return batch{}, err
	} else if err := s.check(ctx, publicationOf); err != nil {
		return batch{}, err
	} else if s.table.files() != s.files { // a table that is written anew looks empty to an earlier snapshot
		return batch{}, errAltered
	} else if err := s.log.Exec(ctx, "COMMIT").Close(); err != nil {
		return batch{}, err
	}
	b := s.advance(position{Server: s.server, Shape: s.shape, Since: s.since, LSN: s.since}, append(records, record{Value: Change{Op: opEnd}})...)
	b.Behind, s.decoded, s.copying = []string{partition}, decoder{at: s.at}, false
	s.step = func(ctx context.Context) (batch, error) { return batch{Behind: b.Behind}, s.follow(ctx) }
	return b, nil
}
