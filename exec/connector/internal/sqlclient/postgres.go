package sqlclient

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
)

// The driver would send these options of libpq's to the server, which knows none of them.
var (
	keepAliveOptions = []string{"keepalives", "keepalives_idle", "keepalives_interval", "keepalives_count"}
	// unsupportedOptions has the values, if any, that ask for what gale does anyway.
	unsupportedOptions = map[string][]string{
		"gssencmode": {"disable", "prefer"}, "gssdelegation": {"0"}, "gsslib": nil, "sslcompression": {"0"}, "requiressl": {"0"},
		"sslcrl": nil, "sslcrldir": nil, "sslkeylogfile": nil, "ssl_min_protocol_version": {"TLSv1.2"}, "ssl_max_protocol_version": {"TLSv1.3"},
		"requirepeer": nil, "load_balance_hosts": {"disable"}, "replication": {"false", "off", "no", "0"}, "tcp_user_timeout": {"0"},
		"scram_client_key": nil, "scram_server_key": nil, "oauth_issuer": nil, "oauth_client_id": nil, "oauth_client_secret": nil, "oauth_scope": nil,
	}
)

// CheckPostgresOptions refuses those of a URL that gale cannot honour.
func CheckPostgresOptions(query url.Values) error {
	for _, name := range slices.Sorted(maps.Keys(query)) {
		value := query.Get(name)
		if allowed, unsupported := unsupportedOptions[name]; unsupported && allowed == nil {
			return fmt.Errorf("the url's option %s is not supported", name)
		} else if unsupported && !slices.Contains(allowed, value) {
			return fmt.Errorf("the url's option %s can only be %s", name, strings.Join(allowed, " or "))
		} else if _, err := strconv.ParseUint(value, 10, 31); err != nil && slices.Contains(keepAliveOptions, name) {
			return fmt.Errorf("the url's option %s must be a whole number", name)
		} else if name == "hostaddr" && slices.ContainsFunc(strings.Split(value, ","), func(ip string) bool { return net.ParseIP(ip) == nil }) {
			return errors.New("the url's option hostaddr must be an IP address for each host")
		}
	}
	return nil
}

// PostgresSession makes text mean the same whatever the server's defaults, and a commit last.
// A pooler would refuse most of these at the start.
const PostgresSession = `SET datestyle = ISO; SET intervalstyle = postgres; SET extra_float_digits = 3; SET bytea_output = hex;
	SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off'`

// PostgresConfig reads the files that a URL names. With primary set, it leads only to a server that can write.
func PostgresConfig(address *url.URL, primary bool) (*pgx.ConnConfig, error) {
	config, err := parseVerified(*address)
	if err != nil {
		return nil, fmt.Errorf("the url's options are wrong: %w", cmp.Or(errors.Unwrap(err), errors.New("see libpq's connection parameters")))
	}
	// Arguments go as text for the server to read as its column's type, in one round trip, and through any pooler.
	config.DefaultQueryExecMode = pgx.QueryExecModeExec
	config.ConnectTimeout = cmp.Or(config.ConnectTimeout, 10*time.Second)
	if primary && config.ValidateConnect == nil {
		config.ValidateConnect = pgconn.ValidateConnectTargetSessionAttrsReadWrite
	}
	if err := dialAsLibpq(config); err != nil {
		return nil, err
	}
	settings := config.RuntimeParams
	if name := cmp.Or(settings["application_name"], settings["fallback_application_name"]); name != "" {
		settings["application_name"] = name
	}
	for _, name := range slices.Concat(keepAliveOptions, slices.Collect(maps.Keys(unsupportedOptions)), []string{"hostaddr", "fallback_application_name"}) {
		delete(settings, name)
	}
	settings["client_encoding"] = "UTF8"
	if !strings.Contains(strings.ToLower(address.RawQuery), "timezone") {
		settings["timezone"] = "UTC"
	}
	return config, nil
}

// parseVerified has a server on another machine verified, unless the URL has an sslmode.
func parseVerified(address url.URL) (*pgx.ConnConfig, error) {
	query := address.Query()
	set := func(option string) {
		address.RawQuery = strings.Trim(strings.TrimSuffix(address.RawQuery, "&")+"&"+option, "&")
	}
	if query.Has("hostaddr") && address.Hostname() == "" && !query.Has("host") {
		set("host=" + query.Get("hostaddr"))
	}
	config, err := pgx.ParseConfig(address.String())
	if err != nil || query.Get("sslmode") != "" {
		return config, err
	}
	hosts := hostsOf(config)
	if query.Has("hostaddr") {
		hosts = strings.Split(query.Get("hostaddr"), ",")
	}
	if !slices.ContainsFunc(hosts, func(host string) bool { return !IsLocal(host) }) {
		return config, nil
	}
	set("sslmode=verify-full")
	return pgx.ParseConfig(address.String())
}

// hostsOf names each host once, though the driver may have several ways to try it.
func hostsOf(config *pgx.ConnConfig) []string {
	hosts := []string{config.Host}
	for _, fallback := range config.Fallbacks {
		hosts = append(hosts, fallback.Host)
	}
	return slices.Compact(hosts)
}

// dialAsLibpq applies the keep-alive options and hostaddr, which CheckPostgresOptions has passed.
func dialAsLibpq(config *pgx.ConnConfig) error {
	number := func(name string) int {
		n, _ := strconv.Atoi(config.RuntimeParams[name]) // 0 means the default
		return n
	}
	dialer := net.Dialer{Timeout: config.ConnectTimeout, KeepAlive: -1, KeepAliveConfig: net.KeepAliveConfig{
		Enable: config.RuntimeParams["keepalives"] != "0", Count: number("keepalives_count"),
		Idle: time.Duration(number("keepalives_idle")) * time.Second, Interval: time.Duration(number("keepalives_interval")) * time.Second,
	}}
	config.DialFunc = dialer.DialContext
	if config.RuntimeParams["hostaddr"] == "" {
		return nil
	}
	hosts, addresses := hostsOf(config), strings.Split(config.RuntimeParams["hostaddr"], ",")
	if len(hosts) != len(addresses) {
		return fmt.Errorf("the url has %d hosts, and its option hostaddr %d addresses", len(hosts), len(addresses))
	}
	config.LookupFunc = func(_ context.Context, host string) ([]string, error) {
		return []string{addresses[max(slices.Index(hosts, host), 0)]}, nil
	}
	return nil
}
