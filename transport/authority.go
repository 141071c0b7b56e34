package transport

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"net"
	"time"

	"github.com/gale/gale/conf"
)

// A certificate's DNS name says what it is good for. Workers hold only a run's name,
// so they can pass for neither a node nor the API.
const (
	nodeName  = "node.gale"
	apiName   = "api.gale"
	runSuffix = ".run.gale"
)

// ErrWrongToken means that the other side could not prove that it holds our token.
var ErrWrongToken = errors.New("the token is not that cluster's")

// Authority is the cluster's certificate authority. Every holder of the token derives the same key.
type Authority struct {
	token Token
	key   *ecdsa.PrivateKey
	root  *x509.Certificate
	roots *x509.CertPool
}

// NewAuthority derives the authority from the token.
func NewAuthority(token Token) (*Authority, error) {
	a := &Authority{token: token, roots: x509.NewCertPool()}
	for try := 0; a.key == nil; try++ { // one seed in 2^32 is not a P-256 key
		a.key, _ = ecdsa.ParseRawPrivateKey(elliptic.P256(), token.derive(fmt.Sprint("authority ", try)))
	}
	root := template(pkix.Name{CommonName: "gale cluster"})
	root.IsCA, root.MaxPathLenZero, root.KeyUsage = true, true, x509.KeyUsageCertSign
	der, err := x509.CreateCertificate(rand.Reader, root, root, a.key.Public(), a.key)
	if err != nil {
		return nil, fmt.Errorf("make the cluster's certificate: %w", err)
	}
	if a.root, err = x509.ParseCertificate(der); err != nil {
		return nil, err
	}
	a.roots.AddCert(a.root)
	return a, nil
}

// template never expires: trust ends with the token, and a wrong clock must not split a cluster.
func template(subject pkix.Name) *x509.Certificate {
	return &x509.Certificate{
		Subject:               subject,
		NotBefore:             time.Unix(0, 0),
		NotAfter:              time.Date(9999, 12, 31, 23, 59, 59, 0, time.UTC),
		BasicConstraintsValid: true,
	}
}

func (a *Authority) issue(subject pkix.Name, names ...string) (tls.Certificate, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return tls.Certificate{}, err
	}
	leaf := template(subject)
	for _, name := range names {
		if ip := net.ParseIP(name); ip != nil {
			leaf.IPAddresses = append(leaf.IPAddresses, ip)
		} else {
			leaf.DNSNames = append(leaf.DNSNames, name)
		}
	}
	leaf.KeyUsage = x509.KeyUsageDigitalSignature
	leaf.ExtKeyUsage = []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth, x509.ExtKeyUsageServerAuth}
	der, err := x509.CreateCertificate(rand.Reader, leaf, a.root, key.Public(), a.key)
	if err != nil {
		return tls.Certificate{}, fmt.Errorf("make a certificate for %s: %w", names[0], err)
	}
	return tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key}, nil
}

// WorkerCredentials mints credentials that are good only among the workers of one run.
func (a *Authority) WorkerCredentials(run string) (conf.Credentials, error) {
	name := run + runSuffix
	cert, err := a.issue(pkix.Name{CommonName: name}, name)
	if err != nil {
		return conf.Credentials{}, err
	}
	key, err := x509.MarshalPKCS8PrivateKey(cert.PrivateKey)
	return conf.Credentials{Name: name, CA: a.root.Raw, Certificate: cert.Certificate[0], Key: key}, err
}

// APIServer returns the TLS settings of a node's HTTPS server. Its certificate names hosts too, for other programs than gale.
func (a *Authority) APIServer(hosts ...string) (*tls.Config, error) {
	cert, err := a.issue(pkix.Name{CommonName: apiName}, append([]string{apiName}, hosts...)...)
	cert.Certificate = append(cert.Certificate, a.root.Raw)
	return &tls.Config{MinVersion: tls.VersionTLS13, Certificates: []tls.Certificate{cert}}, err
}

// PEM returns the authority's certificate, which is no secret.
func (a *Authority) PEM() []byte {
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: a.root.Raw})
}

// IsWrongToken reports whether a handshake failed because the server's certificate is of another authority.
func IsWrongToken(err error) bool {
	_, unknown := errors.AsType[x509.UnknownAuthorityError](err)
	return unknown || errors.Is(err, ErrWrongToken)
}

// identity is what a node's certificate says. The cluster is empty until the node has joined one.
type identity struct{ node, cluster string }

func (a *Authority) nodeCertificate(id identity) (tls.Certificate, error) {
	return a.issue(pkix.Name{CommonName: id.node, SerialNumber: id.cluster}, nodeName)
}

// nodeIdentity reads a certificate that TLS has already traced to the authority.
func nodeIdentity(state tls.ConnectionState) (identity, error) {
	if len(state.PeerCertificates) == 0 || state.PeerCertificates[0].VerifyHostname(nodeName) != nil {
		return identity{}, errors.New("the certificate is not a node's")
	}
	subject := state.PeerCertificates[0].Subject
	return identity{node: subject.CommonName, cluster: subject.SerialNumber}, nil
}
