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

// The roles. Only an admin's token can join a cluster or run code on it.
const (
	Admin Role = "admin"
	Read  Role = "read"
	Call  Role = "call"
	// Metrics sees figures, but no tuple, error, log, state or config.
	Metrics Role = "metrics"
)

// LimitedRoles lists every role but Admin.
func LimitedRoles() []Role { return []Role{Metrics, Read, Call} }

// pinSize is the half of a limited token's body that names the authority. The other half is its secret.
const pinSize = secretSize / 2

func pinOf(root *x509.Certificate) []byte {
	sum := sha256.Sum256(root.RawSubjectPublicKeyInfo)
	return sum[:pinSize]
}

// Limited returns the text of the token for a limited role. It gives nothing of the cluster's token away, and ends with it.
func (a *Authority) Limited(role Role) string {
	return tokenVersion + "." + string(role) + "." + hex.EncodeToString(slices.Concat(pinOf(a.root), a.token.derive("role " + string(role))[:pinSize]))
}

// texts returns the text of each role's token.
func (a *Authority) texts() map[Role]string {
	texts := map[Role]string{Admin: a.token.Reveal()}
	for _, role := range LimitedRoles() {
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
