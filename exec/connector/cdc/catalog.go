package cdc

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pglogrepl"
	"github.com/jackc/pgx/v5"

	"github.com/gale/gale/conf"
)

// table is what the server's catalog says of one. Reading that takes no lock on the table.
type table struct {
	oid uint32
	// name is qualified and quoted.
	name    string
	columns []column
	// relations has the table itself, and then any partitions.
	relations []relation
	// logEnd is how far the server's log went.
	logEnd pglogrepl.LSN
}

type column struct {
	Name    string
	TypeOID uint32
	// Base is the type's name, past any domain. With Listed it is that of an array's items.
	Base              string
	Listed, Generated bool
	// Places is how many digits money has after the point.
	Places int32
	// Version changes whenever the column is altered, which may change its values with no trace in the log.
	Version string
}

type relation struct {
	Name, Kind, Identity string
	// File changes when the rows are written anew, as by TRUNCATE.
	File uint32
	// Key has the columns by which the log can name a row.
	Key []string
}

const (
	tableQuery = `SELECT c.oid, format('%I.%I', nspname, relname), relkind IN ('r', 'p') AND relpersistence = 'p',
			current_setting('wal_level'), current_setting('server_version_num')::int, pg_current_wal_lsn()::text
		FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace WHERE c.oid = coalesce(to_regclass($1), to_regclass(lower($1)))`

	columnsQuery = `WITH RECURSIVE types (attnum, oid, listed) AS (
			SELECT attnum, atttypid, false FROM pg_attribute WHERE attrelid = $1 AND attnum > 0 AND NOT attisdropped
			UNION ALL SELECT attnum, CASE typtype WHEN 'd' THEN typbasetype ELSE typelem END, listed OR typtype <> 'd'
			FROM types JOIN pg_type USING (oid) WHERE typtype = 'd' OR typinput = 'array_in'::regproc)
		SELECT attname::text, atttypid, typname::text, listed AND typdelim = ',', attgenerated <> '', scale(0::money::numeric),
			concat_ws(' ', attnum, atttypid, atttypmod, a.xmin, (SELECT string_agg(enumlabel, ' ' ORDER BY e.oid) FROM pg_enum e WHERE enumtypid = t.oid))
		FROM types JOIN pg_type t USING (oid) JOIN pg_attribute a USING (attnum)
		WHERE attrelid = $1 AND typtype <> 'd' AND typinput <> 'array_in'::regproc ORDER BY attnum`

	relationsQuery = `WITH RECURSIVE tree (oid) AS (
			SELECT $1::oid UNION ALL SELECT inhrelid FROM tree JOIN pg_class USING (oid) JOIN pg_inherits ON inhparent = tree.oid WHERE relkind = 'p')
		SELECT oid::regclass::text, relkind::text, relreplident::text, relfilenode, ARRAY(
			SELECT attname::text FROM pg_index JOIN pg_attribute ON attrelid = indrelid AND attnum = ANY ((indkey::int2[])[0:indnkeyatts - 1])
			WHERE indrelid = c.oid AND indimmediate AND indisvalid AND CASE relreplident WHEN 'i' THEN indisreplident ELSE indisprimary END ORDER BY attname)
		FROM tree JOIN pg_class c USING (oid) ORDER BY oid <> $1, oid`
)

func inspect(ctx context.Context, conn *pgx.Conn, name string) (*table, error) {
	var (
		t       table
		logged  bool
		level   string
		version int
	)
	err := conn.QueryRow(ctx, tableQuery, pgx.Identifier(strings.SplitN(name, ".", 2)).Sanitize()).Scan(&t.oid, &t.name, &logged, &level, &version, &t.logEnd)
	switch {
	case errors.Is(err, pgx.ErrNoRows):
		return nil, fmt.Errorf("the server has no table %q", name)
	case err != nil:
		return nil, err
	case version < 130000:
		return nil, errors.New("following a table needs PostgreSQL 13 or later")
	case level != "logical":
		return nil, fmt.Errorf("the server's wal_level is %s; run ALTER SYSTEM SET wal_level = logical, and restart it", level)
	case !logged:
		return nil, fmt.Errorf("the server logs no changes of %s, which is a view, or a foreign or unlogged table", t.name)
	}
	if t.columns, err = rowsOf[column](ctx, conn, columnsQuery, t.oid); err != nil {
		return nil, err
	}
	if t.relations, err = rowsOf[relation](ctx, conn, relationsQuery, t.oid); err != nil {
		return nil, err
	} else if len(t.relations) == 0 {
		return nil, fmt.Errorf("%s has just been dropped", t.name)
	}
	return &t, t.checkIdentity()
}

func rowsOf[T any](ctx context.Context, conn *pgx.Conn, query string, arguments ...any) ([]T, error) {
	rows, _ := conn.Query(ctx, query, arguments...) // CollectRows has its error
	return pgx.CollectRows(rows, pgx.RowToStructByPos[T])
}

func (t *table) key() []string     { return t.relations[0].Key }
func (t *table) partitioned() bool { return t.relations[0].Kind == "p" }

// checkIdentity must pass before the table is published, or the server would refuse its users' updates and deletes.
func (t *table) checkIdentity() error {
	for _, r := range t.relations {
		keyed := len(r.Key) > 0 && r.Identity != "n" && slices.Equal(r.Key, t.key())
		if r.Kind == "f" {
			return fmt.Errorf("the server logs no changes of the partition %s, which is a foreign table", r.Name)
		} else if r.Kind == "r" && r.Identity != "f" && !keyed {
			return fmt.Errorf("the server's log cannot say which row of %s has changed; give %s a primary key, or run ALTER TABLE %[1]s REPLICA IDENTITY FULL", r.Name, t.name)
		}
	}
	return nil
}

// files changes when any of the table's rows are written anew.
func (t *table) files() string { return fmt.Sprint(t.relations) }

// selecting finds the columns of some fields, in another letter case if need be, and those of the key.
func (t *table) selecting(fields []string) (*selection, error) {
	s := &selection{fields: fields}
	var names []string
	for _, c := range t.columns {
		names = append(names, c.Name)
	}
	for i, field := range slices.Concat(fields, t.key()) {
		at := slices.Index(names, field)
		if at < 0 {
			at = slices.IndexFunc(names, func(name string) bool { return strings.EqualFold(name, field) })
		}
		if at < 0 {
			return nil, fmt.Errorf("%s has no column %q; %s. If it was dropped or renamed, `gale apply` takes the table as it is now", t.name, field, conf.Suggest(field, names))
		} else if t.columns[at].Generated {
			return nil, fmt.Errorf("the column %q of %s is generated, and the server does not log those", field, t.name)
		}
		place := slices.Index(s.columns, t.columns[at])
		if i < len(fields) || place < 0 {
			place, s.columns = len(s.columns), append(s.columns, t.columns[at])
		}
		if i >= len(fields) {
			s.key = append(s.key, place)
		}
	}
	return s, nil
}

// shapeOf changes whenever a copy made by a selection may have gone wrong with no trace in the log.
// The log has neither a partition that comes or goes, nor the TRUNCATE of one.
func (t *table) shapeOf(s *selection, publication uint32) string {
	shape := fmt.Sprint(t.oid, publication, s.fields, s.columns, s.key)
	if t.partitioned() {
		shape += t.files()
	}
	return hashOf(shape)
}

// unselected lists the columns that a selection lacks, and could have.
func (t *table) unselected(s *selection) (names []string) {
	for _, c := range t.columns {
		if !c.Generated && !slices.Contains(s.columns[:len(s.fields)], c) {
			names = append(names, c.Name)
		}
	}
	return names
}
