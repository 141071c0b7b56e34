package transport

import (
	"bytes"
	"crypto/sha256"
	"crypto/subtle"
	"crypto/tls"
	"crypto/x509"
	"encoding/hex"
	"slices"
)

// Role is what a token lets its holder do.
type Role string

// The roles. Only an admin's token can join a cluster, and only that or a deploy token can run code on it.
const (
	Admin Role = "admin"
	Read  Role = "read"
	Call  Role = "call"
	// Metrics sees figures, but no tuple, error, log, state or config.
	Metrics Role = "metrics"
	// Deploy reads, and changes topologies.
	Deploy Role = "deploy"
)

// LimitedRoles lists every role but Admin.
func LimitedRoles() []Role { return append(SharedRoles(), Deploy) }

// SharedRoles lists those that have a shared token, which follows from the cluster's.
func SharedRoles() []Role { return []Role{Metrics, Read, Call} }

// SharedName is the name of the role's shared token, or of the cluster's own.
func (r Role) SharedName() string {
	if r == Admin {
		return string(r)
	}
	return "shared-" + string(r)
}

// pinSize is the half of a limited token's body that names the authority. The other half is its secret.
const pinSize = secretSize / 2

func pinOf(root *x509.Certificate) []byte {
	sum := sha256.Sum256(root.RawSubjectPublicKeyInfo)
	return sum[:pinSize]
}

// Limited returns the text of a role's shared token. It gives nothing of the cluster's token away, and ends with it.
func (a *Authority) Limited(role Role) string {
	return a.limited(role, a.token.derive("role "+string(role)))
}

// NewLimited returns the text of a random token, which is valid once the cluster has its Digest.
func (a *Authority) NewLimited(role Role) string {
	random := NewToken()
	return a.limited(role, random.secret[:])
}

func (a *Authority) limited(role Role, secret []byte) string {
	return tokenVersion + "." + string(role) + "." + hex.EncodeToString(slices.Concat(pinOf(a.root), secret[:pinSize]))
}

// Pins reports whether text has the form of a limited token of this authority. Anyone can make one that has.
func (a *Authority) Pins(text string) bool {
	role, body, err := splitToken(text)
	return err == nil && role != Admin && bytes.Equal(body[:pinSize], pinOf(a.root))
}

// Digest identifies a limited token, and gives nothing of it away.
func Digest(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:])
}

// texts returns the text of each role's token.
func (a *Authority) texts() map[Role]string {
	texts := map[Role]string{Admin: a.token.Reveal()}
	for _, role := range SharedRoles() {
		texts[role] = a.Limited(role)
	}
	return texts
}

// RoleOf returns the role of a token that the keyring trusts, or "".
func (k *Keyring) RoleOf(text string) Role {
	for _, texts := range k.texts {
		for role, known := range texts {
			if subtle.ConstantTimeCompare([]byte(text), []byte(known)) == 1 {
				return role
			}
		}
	}
	return ""
}

// APIClient returns TLS settings that accept only a server of the token's cluster, whatever its address and the token's role.
func APIClient(token string) (*tls.Config, error) {
	role, body, err := splitToken(token)
	if err != nil {
		return nil, err
	}
	pin := body[:pinSize]
	if role == Admin {
		authority, err := NewAuthority(Token{[secretSize]byte(body)})
		if err != nil {
			return nil, err
		}
		pin = pinOf(authority.root)
	}
	// A limited token holds only the hash of the authority's key, so the chain is checked here, against the root that it ends in.
	verify := func(state tls.ConnectionState) error {
		chain := state.PeerCertificates
		if !bytes.Equal(pinOf(chain[len(chain)-1]), pin) {
			return ErrWrongToken
		}
		roots := x509.NewCertPool()
		roots.AddCert(chain[len(chain)-1])
		_, err := chain[0].Verify(x509.VerifyOptions{Roots: roots, DNSName: apiName})
		return err
	}
	return &tls.Config{MinVersion: tls.VersionTLS13, InsecureSkipVerify: true, VerifyConnection: verify}, nil
}
