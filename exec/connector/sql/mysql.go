package sql

import (
	"cmp"
	"context"
	"crypto/tls"
	"database/sql"
	"errors"
	"fmt"
	"math"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/go-sql-driver/mysql"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/connector/secure"
	"github.com/gale/gale/exec/tuple"
)

type mySQL struct{}

// mySQLOptions are named as PostgreSQL's are.
var mySQLOptions = []string{"socket", "sslmode", "sslrootcert", "sslcert", "sslkey"}

func openMySQL(address *url.URL) (*database, error) {
	config, query := mysql.NewConfig(), address.Query()
	for name := range query {
		if !slices.Contains(mySQLOptions, name) {
			return nil, fmt.Errorf("a mysql url has no option %q; %s", name, conf.Suggest(name, mySQLOptions))
		}
	}
	config.Net, config.Addr, config.DBName, config.User = "tcp", address.Host, strings.TrimPrefix(address.Path, "/"), address.User.Username()
	config.Passwd, _ = address.User.Password()
	if query.Has("socket") {
		config.Net, config.Addr = "unix", query.Get("socket")
	}
	config.ParseTime, config.Timeout, config.Logger = true, serverTime/2, &mysql.NopLogger{}
	// In its lax modes the server cuts and changes values that do not fit.
	config.Params = map[string]string{"sql_mode": "'TRADITIONAL,ANSI_QUOTES'", "time_zone": "'+00:00'"}
	if err := secureMySQL(config, query); err != nil {
		return nil, err
	}
	connector, err := mysql.NewConnector(config)
	if err != nil {
		return nil, err
	}
	return &database{DB: sql.OpenDB(connector), dialect: mySQL{}}, nil
}

func secureMySQL(config *mysql.Config, query url.Values) (err error) {
	files := secure.TLS{CA: query.Get("sslrootcert"), Cert: query.Get("sslcert"), Key: query.Get("sslkey")}
	switch mode := query.Get("sslmode"); {
	case mode == "disable":
	case mode == "verify-full" || mode == "" && files != secure.TLS{}:
		files.Enabled = true
		config.TLS, err = files.Config()
	case (mode == "" || mode == "prefer" || mode == "require") && files == secure.TLS{}:
		config.TLS, config.AllowFallbackToPlaintext = &tls.Config{InsecureSkipVerify: true}, mode != "require"
	default:
		err = errors.New("sslmode must be disable, prefer, require or verify-full, and only the last takes certificates")
	}
	return err
}

var mySQLTypes = map[tuple.Kind]string{tuple.Bool: "BOOLEAN", tuple.Int: "BIGINT", tuple.Float: "DOUBLE", tuple.Time: "DATETIME(6)"}

// An index holds 3,072 bytes. A key's collation must tell "a" from "A" and "a ", or their rows would be merged.
func (mySQL) columnType(ctx context.Context, db *database, kind tuple.Kind, keys int) (string, error) {
	switch {
	case mySQLTypes[kind] != "":
		return mySQLTypes[kind], nil
	case keys == 0 && kind == tuple.Bytes:
		return "LONGBLOB", nil
	case keys == 0:
		return "LONGTEXT CHARACTER SET utf8mb4", nil
	case kind == tuple.Bytes:
		return fmt.Sprintf("VARBINARY(%d)", 3072/keys), nil
	}
	ctx, cancel := db.bounded(ctx)
	defer cancel()
	var collation string
	err := db.QueryRowContext(ctx, `SELECT coalesce(max(collation_name), 'utf8mb4_bin') FROM information_schema.collations
		WHERE collation_name IN ('utf8mb4_0900_bin', 'utf8mb4_nopad_bin')`).Scan(&collation)
	return fmt.Sprintf("VARCHAR(%d) CHARACTER SET utf8mb4 COLLATE %s", 768/keys, collation), err
}

const mySQLTable = `table_schema = coalesce(?, database()) AND table_name = ?`

func mySQLName(table string) []any {
	if schema, name, ok := strings.Cut(table, "."); ok {
		return []any{schema, name}
	}
	return []any{nil, table}
}

func (mySQL) columns(ctx context.Context, db *database, table string) ([]column, error) {
	return db.readColumns(ctx, `SELECT column_name, lower(data_type), is_nullable = 'NO' AND column_default IS NULL AND extra = ''
		FROM information_schema.columns WHERE `+mySQLTable+` ORDER BY ordinal_position`, mySQLName(table)...)
}

func (mySQL) checks(ctx context.Context, db *database, table string) ([]column, error) {
	return db.readColumns(ctx, `SELECT constraint_name, '', false FROM information_schema.table_constraints
		WHERE `+mySQLTable+` AND constraint_type = 'CHECK'`, mySQLName(table)...)
}

func (mySQL) retype(name, typ string) string { return "MODIFY " + name + " " + typ }

// checkKey fails unless a unique index has just the key's columns. With none, MySQL would quietly add rows.
func (mySQL) checkKey(ctx context.Context, db *database, table string, key []string) error {
	ctx, cancel := db.bounded(ctx)
	defer cancel()
	arguments := append(mySQLName(table), len(key))
	for _, name := range key {
		arguments = append(arguments, name)
	}
	err := db.QueryRowContext(ctx, `SELECT 1 FROM information_schema.statistics WHERE `+mySQLTable+` AND non_unique = 0 GROUP BY index_name
		HAVING count(*) = ? AND count(*) = sum(column_name IN (?`+strings.Repeat(", ?", len(key)-1)+`))`, arguments...).Scan(new(int))
	if errors.Is(err, sql.ErrNoRows) {
		return errNoIndex
	}
	return err
}

func (mySQL) argument(v tuple.Value, c column) (any, error) {
	f, _ := v.Float()
	whole := strings.HasSuffix(c.typ, "int") && !strings.HasSuffix(c.typ, "point")
	if text, ok := v.Text(); ok && whole {
		var err error
		if f, err = strconv.ParseFloat(strings.TrimSpace(text), 64); err != nil {
			return nil, fmt.Errorf("%.40q is no number, and its column is of type %s", text, c.typ)
		}
	}
	switch {
	case math.IsNaN(f) || math.IsInf(f, 0):
		return nil, fmt.Errorf("MySQL cannot store %s", v)
	case whole && f != math.Trunc(f):
		return nil, fmt.Errorf("%s would be rounded, because its column is of type %s", v, c.typ)
	case (v.Kind() == tuple.Int || v.Kind() == tuple.Bool) && c.holdsText():
		return v.String(), nil // compared with a number, any text would equal 0
	case v.Kind() == tuple.List || v.Kind() == tuple.Map:
		return v.String(), nil
	case v.Kind() == tuple.Time:
		at, _ := v.Time()
		return at.UTC().Format("2006-01-02 15:04:05.000000"), nil
	}
	return v.Any(), nil
}

func (mySQL) placeholder(int) string { return "?" }

func (mySQL) onConflict(key, updated []string) string {
	return " ON DUPLICATE KEY UPDATE " + cmp.Or(assignments(updated, "VALUES(%s)"), key[0]+" = "+key[0])
}

// Bad data and broken constraints have classes of their own, but for truncation, a wrong value, and MySQL's CHECK.
func (mySQL) refuses(err error) bool {
	e, ok := errors.AsType[*mysql.MySQLError](err)
	return ok && (e.SQLState[0] == '2' && (e.SQLState[1] == '2' || e.SQLState[1] == '3') || slices.Contains([]uint16{1265, 1366, 3819}, e.Number))
}
