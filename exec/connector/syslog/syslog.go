// Package syslog is a spout that takes messages over TCP, TLS and UDP.
package syslog

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/connector/secure"
	"github.com/gale/gale/exec/topology"
)

// Options say where a spout listens.
type Options struct {
	// Listen has addresses such as tcp://HOST:PORT, udp://… and tls://…. With no scheme it is both TCP and UDP, and with no host loopback.
	Listen []string
	// TLS has the spout's own certificate and key. With a CA, each sender must have a certificate of that authority.
	TLS secure.TLS
}

// Record is what the spout emits.
type Record struct {
	// Line is one message, without its framing. Peer is the sender's IP address.
	Line string `gale:"line"`
	Peer string `gale:"peer"`
}

// AddSpout adds a spout of one task, which stays on its node. Syslog has no acknowledgements, so what a worker has
// taken and not finished is lost if it is killed, and the topology is shown as at most once.
func AddSpout(t *topology.Topology, id string, options Options) (*topology.Component[topology.None, Record], error) {
	var addresses []address
	for _, written := range options.Listen {
		parsed, err := parseAddress(written)
		if err != nil {
			return nil, &conf.Problem{Component: id, Key: "listen", Message: fmt.Sprintf("cannot listen on %q: %v", written, err)}
		}
		addresses = append(addresses, parsed...)
	}
	switch secured := slices.ContainsFunc(addresses, func(a address) bool { return a.scheme == "tls" }); {
	case len(addresses) == 0:
		return nil, &conf.Problem{Component: id, Key: "listen", Message: "listen must name an address"}
	case secured && (options.TLS.Cert == "" || options.TLS.Key == ""):
		return nil, &conf.Problem{Component: id, Key: "listen", Message: "a tls:// address needs tls_cert and tls_key"}
	case !secured && options.TLS != secure.TLS{}:
		return nil, &conf.Problem{Component: id, Key: "listen", Message: "TLS files are given, but no address starts with tls://"}
	}
	c := topology.AddSpout(t, id, 1, func() *spout { return &spout{addresses: addresses, files: options.TLS} }).Stateless()
	for _, a := range addresses {
		c.Listens(a.String())
	}
	return c, nil
}

type address struct{ scheme, hostPort string }

func (a address) String() string { return a.scheme + "://" + a.hostPort }

func parseAddress(written string) ([]address, error) {
	scheme, hostPort, named := strings.Cut(written, "://")
	if scheme = strings.ToLower(scheme); !named {
		hostPort = written
	}
	if !strings.Contains(hostPort, ":") {
		hostPort = ":" + hostPort
	}
	host, port, err := net.SplitHostPort(hostPort)
	if n, wrong := strconv.ParseUint(port, 10, 16); err != nil || wrong != nil || n == 0 {
		return nil, errors.New("an address is like 5514, tcp://127.0.0.1:5514 or udp://0.0.0.0:514")
	} else if host == "" {
		hostPort = net.JoinHostPort("127.0.0.1", port)
	}
	if !named {
		return []address{{"tcp", hostPort}, {"udp", hostPort}}, nil
	} else if !slices.Contains([]string{"tcp", "udp", "tls"}, scheme) {
		return nil, errors.New("its scheme must be tcp, udp or tls")
	}
	return []address{{scheme, hostPort}}, nil
}

// serverConfig returns nil if there are no files.
func serverConfig(files secure.TLS) (*tls.Config, error) {
	config, err := files.Config()
	if config != nil && config.RootCAs != nil {
		config.ClientCAs, config.ClientAuth = config.RootCAs, tls.RequireAndVerifyClientCert
	}
	if config != nil {
		config.SessionTicketsDisabled = true // a sender that never reads would reset the connection as it closes, and lose its last messages
	}
	return config, err
}
