package sql

import (
	"cmp"
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/stdlib"

	"github.com/gale/gale/exec/tuple"
)

type postgres struct{ standardUpsert }

func openPostgres(address *url.URL) (*database, error) {
	config, err := pgx.ParseConfig(address.String())
	if err != nil {
		return nil, fmt.Errorf("the url's options are wrong: %w", cmp.Or(errors.Unwrap(err), errors.New("see libpq's connection parameters")))
	}
	// Arguments go as text for the server to read as its column's type, in one round trip, and through any pooler.
	config.DefaultQueryExecMode = pgx.QueryExecModeExec
	config.ConnectTimeout = cmp.Or(config.ConnectTimeout, serverTime/2)
	return &database{DB: stdlib.OpenDB(*config), dialect: postgres{}}, nil
}

var postgresTypes = map[tuple.Kind]string{tuple.Bool: "BOOLEAN", tuple.Int: "BIGINT", tuple.Float: "DOUBLE PRECISION",
	tuple.Bytes: "BYTEA", tuple.Time: "TIMESTAMPTZ", tuple.Map: "JSONB"}

func (postgres) columnType(_ context.Context, _ *database, kind tuple.Kind, _ int) (string, error) {
	return cmp.Or(postgresTypes[kind], "TEXT"), nil
}

func (postgres) columns(ctx context.Context, db *database, table string) ([]column, error) {
	return db.readColumns(ctx, `SELECT attname, format_type(atttypid, NULL), attnotnull AND NOT atthasdef AND attidentity = ''
		FROM pg_attribute WHERE attrelid = to_regclass($1) AND attnum > 0 AND NOT attisdropped ORDER BY attnum`, db.quoteTable(table))
}

func (postgres) checks(ctx context.Context, db *database, table string) ([]column, error) {
	return db.readColumns(ctx, `SELECT conname, '', false FROM pg_constraint WHERE conrelid = to_regclass($1) AND contype = 'c'`, db.quoteTable(table))
}

func (postgres) retype(name, typ string) string {
	return "ALTER " + name + " TYPE " + typ + " USING NULL"
}

func (postgres) argument(v tuple.Value, c column) (any, error) {
	text, isText := v.Text()
	switch at, _ := v.Time(); {
	case v.Kind() == tuple.Nil:
		return nil, nil
	case c.typ == "bytea" && isText:
		return `\x` + hex.EncodeToString([]byte(text)), nil
	case isText:
		return text, nil
	case v.Kind() == tuple.Time:
		return at.UTC().Format(time.RFC3339Nano), nil
	case v.Kind() == tuple.Float:
		return strings.Trim(v.String(), `"`), nil // JSON quotes NaN and the infinities
	}
	return v.String(), nil
}

func (postgres) placeholder(n int) string { return "$" + strconv.Itoa(n) }

// These classes are a key twice in one statement, bad data, a broken constraint, and a value too large to index.
func (postgres) refuses(err error) bool {
	e, ok := errors.AsType[*pgconn.PgError](err)
	if _, connecting := errors.AsType[*pgconn.ConnectError](err); !ok || connecting {
		return false
	}
	class := e.Code[:min(2, len(e.Code))]
	return class == "21" || class == "22" || class == "23" || e.Code == "54000" && strings.Contains(e.Message, "index")
}
