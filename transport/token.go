// Package transport gives a node its identity, which derives from the cluster's token,
// and one QUIC endpoint that carries every protocol between nodes.
package transport

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/rand"
	"crypto/sha256"
	"crypto/subtle"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// A token reads gale1.ROLE.BODY. The role says how to read the body; an admin's is the cluster's secret.
const (
	tokenVersion = "gale1"
	secretSize   = 32
)

// Token is the cluster's one secret. It prints as a placeholder; only Reveal gives its text.
type Token struct{ secret [secretSize]byte }

// NewToken makes a random token.
func NewToken() Token {
	var t Token
	_, _ = rand.Read(t.secret[:]) // never fails
	return t
}

// ParseToken reads the text of a cluster's own token. Its errors never quote the text.
func ParseToken(text string) (Token, error) {
	role, body, err := splitToken(text)
	if err != nil {
		return Token{}, err
	} else if role != Admin {
		return Token{}, fmt.Errorf("this is a %s token, and only the cluster's own will do: `gale token` on a node prints it", role)
	}
	return Token{[secretSize]byte(body)}, nil
}

func splitToken(text string) (Role, []byte, error) {
	parts := strings.Split(strings.TrimSpace(text), ".")
	if len(parts) != 3 || !strings.HasPrefix(parts[0], "gale") {
		return "", nil, errors.New("this is not a gale token: `gale token` prints a cluster's, and `gale token --new` makes one")
	}
	role := Role(parts[1])
	if parts[0] != tokenVersion || role != Admin && !slices.Contains(LimitedRoles(), role) {
		return "", nil, errors.New("the token is of a kind that this version of gale does not know: upgrade gale")
	}
	body, err := hex.DecodeString(parts[2])
	if err != nil || len(body) != secretSize {
		return "", nil, errors.New("the token is cut short or damaged: copy it again from `gale token`")
	}
	return role, body, nil
}

// Reveal returns the token's text.
func (t Token) Reveal() string {
	return tokenVersion + "." + string(Admin) + "." + hex.EncodeToString(t.secret[:])
}

// Format keeps the secret out of logs and messages.
func (Token) Format(f fmt.State, _ rune) { fmt.Fprint(f, "[token]") }

// Matches reports, in constant time, whether text is this token.
func (t Token) Matches(text string) bool {
	return subtle.ConstantTimeCompare([]byte(text), []byte(t.Reveal())) == 1
}

// Fingerprint names the token, and gives nothing of it away.
func (t Token) Fingerprint() string { return hex.EncodeToString(t.derive("fingerprint")[:8]) }

// derive returns a key that is independent of those for any other purpose.
func (t Token) derive(purpose string) []byte {
	return must(hkdf.Key(sha256.New, t.secret[:], nil, "gale 1 "+purpose, secretSize))
}

// Seal encrypts plain so that it opens only with this token and the same label.
func (t Token) Seal(plain []byte, label string) []byte {
	return t.sealer().Seal(nil, nil, plain, []byte(label))
}

// Unseal reverses Seal.
func (t Token) Unseal(sealed []byte, label string) ([]byte, error) {
	plain, err := t.sealer().Open(nil, nil, sealed, []byte(label))
	if err != nil {
		return nil, errors.New("the stored secrets are damaged, or were sealed with another token")
	}
	return plain, nil
}

func (t Token) sealer() cipher.AEAD {
	return must(cipher.NewGCMWithRandomNonce(must(aes.NewCipher(t.derive("seal")))))
}

// must is for calls that fail only on a wrong key size, which is a constant here.
func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// NewID returns a random id for a node, a cluster or a run. It is valid in a DNS name and in a path.
func NewID() string {
	var id [8]byte
	_, _ = rand.Read(id[:]) // never fails
	return hex.EncodeToString(id[:])
}
