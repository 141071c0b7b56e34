package cdc

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/zeebo/xxh3"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/connector/internal/sqlclient"
)

// source is a table on a server, for one component.
type source struct {
	url                        *url.URL
	component, tableName, slot string
}

var slotSpelling = regexp.MustCompile(`^[a-z0-9_]{1,63}$`)

func newSource(id string, options Options) (*source, error) {
	address, err := sqlclient.ParseURL(options.URL)
	if !strings.HasPrefix(options.URL, "postgres://") && !strings.HasPrefix(options.URL, "postgresql://") {
		err = errors.New("url must start with postgres://")
	} else if err == nil {
		err = sqlclient.CheckPostgresOptions(address.Query())
	}
	switch {
	case err != nil:
		return nil, &conf.Problem{Component: id, Key: "url", Message: err.Error()}
	case options.Table == "" || strings.Contains(options.Table, "\x00"):
		return nil, &conf.Problem{Component: id, Key: "table", Message: fmt.Sprintf("a table cannot be named %q", options.Table)}
	case options.Slot != "" && !slotSpelling.MatchString(options.Slot):
		return nil, &conf.Problem{Component: id, Key: "slot", Message: "a slot's name has up to 63 small letters, digits and underscores"}
	}
	return &source{url: address, component: id, tableName: options.Table, slot: options.Slot}, nil
}

func hashOf(parts ...string) string {
	return fmt.Sprintf("%016x", xxh3.HashString(strings.Join(parts, "\x00")))
}

// identity is the same for two versions of a topology that use one slot.
func (s *source) identity() string {
	query := s.url.Query()
	return hashOf(s.url.Host, query.Get("host"), query.Get("port"), s.database(), s.slot)
}

func (s *source) database() string { return s.url.Path + s.url.Query().Get("dbname") }

var notInSlotNames = regexp.MustCompile(`[^a-z0-9]+`)

// slotFor names a slot and its publication. Owner keeps local runs from those of a cluster.
func (s *source) slotFor(topology, owner string) string {
	if s.slot != "" && owner == "" {
		return s.slot
	}
	plain := notInSlotNames.ReplaceAllString(strings.ToLower(topology+"_"+s.component), "_")
	return fmt.Sprintf("gale_%.45s_%.8s", plain, hashOf(topology, s.component, s.database(), owner))
}

// session makes the log and a query spell values alike. It lifts the limits that a long copy would meet, and has a policy that would hide rows fail it.
const session = sqlclient.PostgresSession + `; SET timezone = 'UTC'; SET row_security = off;
	SET statement_timeout = 0; SET idle_in_transaction_session_timeout = 0`

func (s *source) connect(ctx context.Context) (*pgx.Conn, error) {
	config, err := sqlclient.PostgresConfig(s.url, true)
	if err != nil {
		return nil, err
	}
	conn, err := pgx.ConnectConfig(ctx, config)
	return conn, s.advised(err)
}

// connectToLog names its session, so that a later one of the same run can end it.
func (s *source) connectToLog(ctx context.Context, name string) (*pgconn.PgConn, error) {
	config, err := sqlclient.PostgresConfig(s.url, true)
	if err != nil {
		return nil, err
	}
	config.RuntimeParams["replication"], config.RuntimeParams["application_name"] = "database", name
	conn, err := pgconn.ConnectConfig(ctx, &config.Config)
	if err != nil {
		return nil, s.advised(err)
	}
	if err := conn.Exec(ctx, session).Close(); err != nil {
		return nil, errors.Join(err, conn.Close(ctx))
	}
	return conn, nil
}

func (s *source) advised(err error) error {
	if s.url.Query().Get("sslmode") != "" {
		return err
	}
	return sqlclient.Advised(err)
}
