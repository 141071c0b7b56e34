// Package sqlclient has what all clients of SQL servers do alike: how they read a URL, secure a connection, and read values.
package sqlclient

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/url"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"
)

// ParseURL never quotes the URL in its error, since that may hold a password.
func ParseURL(address string) (*url.URL, error) {
	parsed, err := url.Parse(address)
	if err != nil || parsed.Opaque != "" || parsed.Fragment != "" || strings.Contains(parsed.Path, "@") {
		scheme, _, _ := strings.Cut(address, ":")
		return nil, fmt.Errorf("url must be like %s://USER:PASSWORD@HOST:PORT/DATABASE, with any / ? # or %% in the password percent-encoded", scheme)
	}
	return parsed, nil
}

// IsLocal tells the hosts whose traffic never leaves this machine. Any other name could be made to lead anywhere.
func IsLocal(host string) bool {
	ip := net.ParseIP(host)
	return host == "" || strings.HasPrefix(host, "/") || strings.EqualFold(host, "localhost") || ip.IsLoopback() || ip.IsUnspecified()
}

const whyTLS = "a server on another machine must have verified TLS"

// ErrNoTLS is the advice for a server that has none.
var ErrNoTLS = errors.New(whyTLS + ", and this one has none; add sslmode=disable to the url to connect without it")

// Advised says what to add to a URL whose server has failed the TLS that it gets by default. Other errors stay as they are.
func Advised(err error) error {
	if _, answered := errors.AsType[*pgconn.PgError](err); answered { // a local server was tried without TLS too, and that is the cause
		return err
	} else if unverified, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return fmt.Errorf("%s; add sslrootcert=FILE to the url to trust its authority, or sslmode=require to encrypt without verifying: %w", whyTLS, unverified)
	} else if err != nil && strings.Contains(err.Error(), "server refused TLS") { // pgx has no value for it
		return ErrNoTLS
	}
	return err
}
