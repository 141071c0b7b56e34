package integration

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func sendTo(t *testing.T, conn net.Conn, err error, text string) {
	t.Helper()
	check(t, err)
	_, err = io.WriteString(conn, text)
	check(t, err)
	check(t, conn.Close())
}

func TestSyslogComesOverEveryTransport(t *testing.T) {
	t.Parallel()
	galeBinary(t)
	port, senders := freePorts(t), t.TempDir()
	cert, key := certificate(t, t.TempDir())
	clientCertificate(t, senders)
	spout := fmt.Sprintf("type: syslog, with: {listen: [%d, 'tls://:%d'], tls_cert: '%s', tls_key: '%s', tls_ca: '%s/cert.pem'}", port, port+1, cert, key, senders)
	run := startTrial(t, spout)
	run.await(fmt.Sprint("udp://127.0.0.1:", port))
	plain, secured := fmt.Sprint("127.0.0.1:", port), fmt.Sprint("127.0.0.1:", port+1)

	conn, err := net.Dial("udp", plain)
	sendTo(t, conn, err, "<13>by udp\n")
	conn, err = net.Dial("tcp", plain)
	sendTo(t, conn, err, "<13>by line\r\n\n13 <13>two\nlines<13>"+strings.Repeat("x", 300<<10)+"\n404 not found\x00<13>no end")
	authority, err := os.ReadFile(cert)
	check(t, err)
	config := &tls.Config{RootCAs: x509.NewCertPool()}
	config.RootCAs.AppendCertsFromPEM(authority)
	if stranger, err := tls.Dial("tcp", secured, config); err == nil {
		_, _ = io.WriteString(stranger, "<13>from a stranger\n") // it may be refused by now
		defer stranger.Close()
	}
	pair, err := tls.LoadX509KeyPair(filepath.Join(senders, "cert.pem"), filepath.Join(senders, "key.pem"))
	check(t, err)
	config.Certificates = []tls.Certificate{pair}
	conn, err = tls.Dial("tcp", secured, config)
	sendTo(t, conn, err, "10 <13>by tls")

	run.await(`by udp","peer":"127.0.0.1"}`, `by line"`, `two\nlines"`, `"404 not found"`, `no end"`, `by tls"`, "a sender has failed TLS")
	second := startTrial(t, spout)
	second.await("address already in use")
	run.stop(6, "the limit of 256 KiB")
}

func TestSyslogLosesNothingToASwapOrAKill(t *testing.T) {
	t.Parallel()
	p, port := newPipeline(t), freePorts(t)
	p.submit("source", fmt.Sprintf(`
spouts: [{id: source, type: syslog, with: {listen: 'tcp://:%d'}}]
bolts: [{id: out, type: file, with: {path: '%s'}}]
streams: [{from: source, to: out}]`, port, p.path("out.jsonl")))
	p.gale("status", "source").ok("at-most-once")
	p.feed = func(from, to int) {
		var lines strings.Builder
		for n := from; n < to; n++ {
			fmt.Fprintln(&lines, n)
		}
		var conn net.Conn
		eventually(t, func() (err error) { conn, err = net.Dial("tcp", fmt.Sprint("127.0.0.1:", port)); return err })
		sendTo(t, conn, nil, lines.String())
	}
	p.feedMore(60_000)
	p.gale("rebalance", "source", "-e", "out=2").ok()
	p.feedMore(60_000)
	p.gale("kill", "source").ok()
	p.await(p.numbersIn("line"), true)
}
