package sql

import (
	"crypto/tls"
	"database/sql/driver"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/go-sql-driver/mysql"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/connector/internal/sqlclient"
	"github.com/gale/gale/exec/connector/secure"
)

// mySQLOptions are named as PostgreSQL's are.
var mySQLOptions = []string{"socket", "sslmode", "sslrootcert", "sslcert", "sslkey"}

func tlsFiles(query url.Values) secure.TLS {
	return secure.TLS{CA: query.Get("sslrootcert"), Cert: query.Get("sslcert"), Key: query.Get("sslkey")}
}

func checkMySQLOptions(query url.Values) error {
	for name := range query {
		if !slices.Contains(mySQLOptions, name) {
			return fmt.Errorf("a mysql url has no option %q; %s", name, conf.Suggest(name, mySQLOptions))
		}
	}
	switch mode := query.Get("sslmode"); {
	case mode == "", mode == "disable", mode == "verify-full":
	case mode != "prefer" && mode != "require", tlsFiles(query) != secure.TLS{}:
		return errors.New("sslmode must be disable, prefer, require or verify-full, and only the last takes certificates")
	}
	return nil
}

// mySQLSession overrides the server's defaults that would change a result.
var mySQLSession = map[string]string{
	// In its lax modes the server cuts and changes values that do not fit.
	"sql_mode":  "'TRADITIONAL,ANSI_QUOTES,NO_AUTO_VALUE_ON_ZERO'",
	"time_zone": "'+00:00'",
	// In a transaction that never ends, a lookup would see no later row.
	"autocommit": "1", "completion_type": "0",
	"sql_select_limit": "18446744073709551615", "sql_auto_is_null": "0",
	"default_storage_engine": "InnoDB",
	// Whoever waits to lock a table holds up every later reader.
	"lock_wait_timeout": "5",
}

func connectMySQL(address *url.URL) (_ driver.Connector, err error) {
	config, query := mysql.NewConfig(), address.Query()
	config.Net, config.Addr, config.DBName, config.User = "tcp", address.Host, strings.TrimPrefix(address.Path, "/"), address.User.Username()
	config.Passwd, _ = address.User.Password()
	if query.Has("socket") {
		config.Net, config.Addr = "unix", query.Get("socket")
	}
	config.ParseTime, config.Timeout, config.Logger, config.Params = true, serverTime/2, &mysql.NopLogger{}, maps.Clone(mySQLSession)
	// An UPDATE counts the rows that it finds, and the server is asked how large a packet may be.
	config.ClientFoundRows, config.MaxAllowedPacket = true, 0
	files, local := tlsFiles(query), query.Has("socket") || sqlclient.IsLocal(address.Hostname())
	switch mode := query.Get("sslmode"); {
	case mode == "disable":
	case mode == "verify-full", mode == "" && (!local || files != secure.TLS{}):
		files.Enabled = true
		config.TLS, err = files.Config()
	default:
		config.TLS, config.AllowFallbackToPlaintext = &tls.Config{InsecureSkipVerify: true}, mode != "require"
	}
	if err = errors.Join(err, config.Apply(mysql.Charset("utf8mb4", ""))); err != nil {
		return nil, err
	}
	return mysql.NewConnector(config)
}
