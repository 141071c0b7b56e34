package transport

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/quic-go/quic-go"
)

func TestTokenText(t *testing.T) {
	token := NewToken()
	text := token.Reveal()
	if parsed, err := ParseToken(text + "\n"); err != nil || parsed != token {
		t.Fatalf("a token does not survive its text: %v", err)
	}
	if printed := fmt.Sprintf("%v %+v %#v %s %x", token, token, token, token, token); printed != strings.TrimSpace(strings.Repeat("[token] ", 5)) {
		t.Errorf("a token prints as %q", printed)
	}
	for bad, want := range map[string]string{
		"":                 "not a gale token",
		"hunter2":          "not a gale token",
		text[:len(text)-2]: "cut short",
		"gale2.admin.00":   "upgrade gale",
		"gale1.other.00":   "upgrade gale",
	} {
		if _, err := ParseToken(bad); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("ParseToken(%q) = %v, want %q", bad, err, want)
		}
	}
}

func TestSealNeedsTheTokenAndTheLabel(t *testing.T) {
	token, secret := NewToken(), []byte("hunter2")
	sealed := token.Seal(secret, "a")
	if plain, err := token.Unseal(sealed, "a"); err != nil || !bytes.Equal(plain, secret) || bytes.Contains(sealed, secret) {
		t.Fatalf("unsealed %q, %v", plain, err)
	}
	if _, err := token.Unseal(sealed, "b"); err == nil {
		t.Error("it opened under another label")
	}
	if _, err := NewToken().Unseal(sealed, "a"); err == nil {
		t.Error("it opened with another token")
	}
}

// echoNode answers each stream of Calls and Join with what it was sent.
func echoNode(t *testing.T, token Token, node, cluster string) *Endpoint {
	t.Helper()
	e, err := Listen("127.0.0.1:0", token, node)
	if err == nil {
		err = e.SetCluster(cluster)
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { e.Close() })
	for _, p := range []Protocol{Calls, Join} {
		go func() {
			for {
				conn, err := e.Listener(p).Accept()
				if err != nil {
					return
				}
				_, _ = io.CopyN(conn, conn, int64(len(ping)))
				conn.Close()
			}
		}()
	}
	return e
}

const ping = "ping"

func echo(t *testing.T, from *Endpoint, p Protocol, to Peer) error {
	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Second)
	defer cancel()
	conn, err := from.Dial(ctx, p, to)
	if err != nil {
		return err
	}
	defer conn.Close()
	if _, err := io.WriteString(conn, ping); err != nil {
		return err
	}
	_, err = io.ReadFull(conn, make([]byte, len(ping)))
	return err
}

func TestWhoMayConnect(t *testing.T) {
	token := NewToken()
	address := echoNode(t, token, "server", "ours").Addr().String()
	for _, c := range []struct {
		name, cluster, meant string
		token                Token
		protocol             Protocol
		refusal              string
	}{
		{"a member", "ours", "server", token, Calls, ""},
		{"a newcomer, to join", "", "", token, Join, ""},
		{"a newcomer, for anything else", "", "", token, Calls, "not in this node's cluster"},
		{"another cluster with the same token", "theirs", "server", token, Calls, "not in this node's cluster"},
		{"a member that meant another node", "ours", "other", token, Calls, "node other was expected"},
		{"the wrong token", "", "", NewToken(), Join, ErrWrongToken.Error()},
	} {
		err := echo(t, echoNode(t, c.token, "client", c.cluster), c.protocol, Peer{ID: c.meant, Address: address})
		if (err == nil) != (c.refusal == "") || err != nil && !strings.Contains(err.Error(), c.refusal) {
			t.Errorf("%s: got %v, want %q", c.name, err, c.refusal)
		}
	}
}

func TestANodeRefusesOtherCertificates(t *testing.T) {
	server := echoNode(t, NewToken(), "server", "ours")
	credentials := must(server.Keys().authority.WorkerCredentials(NewID()))
	worker := tls.Certificate{Certificate: [][]byte{credentials.Certificate}, PrivateKey: must(x509.ParsePKCS8PrivateKey(credentials.Key))}
	for name, c := range map[string]struct {
		certificate tls.Certificate
		protocol    Protocol
	}{
		"a worker's":        {worker, Join},
		"another token's":   {must(must(NewAuthority(NewToken())).nodeCertificate(identity{"n", "ours"})), Join},
		"another cluster's": {must(server.Keys().authority.nodeCertificate(identity{"n", "theirs"})), Raft},
	} {
		ctx, cancel := context.WithTimeout(t.Context(), 10*time.Second)
		conn, err := quic.DialAddr(ctx, server.Addr().String(), &tls.Config{
			RootCAs: server.Keys().authority.roots, ServerName: nodeName, NextProtos: []string{string(c.protocol)},
			Certificates: []tls.Certificate{c.certificate},
		}, nil)
		if err == nil { // the verdict on a client comes after the dial
			_, err = conn.AcceptStream(ctx)
		}
		cancel()
		if refusal, ok := errors.AsType[*quic.TransportError](err); !ok || !refusal.ErrorCode.IsCryptoError() {
			t.Errorf("%s certificate: got %v, want a TLS alert", name, err)
		}
	}
}

func TestWorkerCredentialsServeOneRun(t *testing.T) {
	token := NewToken()
	here, there := must(must(NewAuthority(token)).WorkerCredentials("aa")), must(must(NewAuthority(token)).WorkerCredentials("aa"))
	roots := x509.NewCertPool()
	roots.AddCert(must(x509.ParseCertificate(there.CA)))
	for name, valid := range map[string]bool{there.Name: true, "bb" + runSuffix: false, nodeName: false, apiName: false} {
		for _, usage := range []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth, x509.ExtKeyUsageServerAuth} {
			_, err := must(x509.ParseCertificate(here.Certificate)).Verify(x509.VerifyOptions{Roots: roots, DNSName: name, KeyUsages: []x509.ExtKeyUsage{usage}})
			if (err == nil) != valid {
				t.Errorf("as %s: %v", name, err)
			}
		}
	}
}

func TestClosedStreamsAreGivenBack(t *testing.T) {
	token := NewToken()
	server, client := echoNode(t, token, "server", "ours"), echoNode(t, token, "client", "ours")
	for i := range 2 * maxStreams {
		if err := echo(t, client, Calls, Peer{ID: "server", Address: server.Addr().String()}); err != nil {
			t.Fatalf("stream %d: %v", i, err)
		}
	}
}

func TestNodesOneStepApartInAChangeOfTokenStillTalk(t *testing.T) {
	old, next := NewToken(), NewToken()
	steps := []*Keyring{must(NewKeyring(old)), must(NewKeyring(old, next)), must(NewKeyring(next, old)), must(NewKeyring(next))}
	for i := range steps {
		for j := range steps {
			client, server := echoNode(t, old, "client", "ours"), echoNode(t, old, "server", "ours")
			if err := errors.Join(client.SetKeys(steps[i]), server.SetKeys(steps[j])); err != nil {
				t.Fatal(err)
			}
			if err := echo(t, client, Calls, Peer{Address: server.Addr().String()}); (err == nil) != (max(i-j, j-i) <= 1) {
				t.Errorf("from step %d to step %d: %v", i, j, err)
			}
		}
	}
}

func TestOnlyASilentNodeIsDropped(t *testing.T) {
	token := NewToken()
	client, server := echoNode(t, token, "client", "ours"), echoNode(t, token, "server", "ours")
	to := Peer{ID: "server", Address: server.Addr().String()}
	conn, err := client.connect(t.Context(), route{Calls, to})
	if err != nil {
		t.Fatal(err)
	}
	var done atomic.Bool
	go func() {
		client.DropIfSilent("server")
		done.Store(true)
	}()
	for !done.Load() {
		if err := echo(t, client, Calls, to); err != nil {
			t.Fatal(err)
		}
	}
	if conn.Context().Err() != nil {
		t.Fatal("a node that answers was dropped")
	}
	server.socket.Close()
	for conn.Context().Err() == nil { // its last packets may still be on their way
		client.DropIfSilent("server")
	}
	if _, closed := errors.AsType[*quic.ApplicationError](context.Cause(conn.Context())); !closed {
		t.Errorf("the connection ended with %v", context.Cause(conn.Context()))
	}
}
