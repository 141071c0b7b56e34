package httpapi

import (
	"crypto/rand"
	"crypto/sha256"
	"crypto/subtle"
	"encoding/base64"
	"encoding/json"
	"maps"
	"net/http"
	"sync"
	"time"

	"github.com/gale/gale/transport"
)

const (
	codeLife    = 5 * time.Minute
	sessionLife = 12 * time.Hour
	// maxCodes bounds the unused codes of each role.
	maxCodes = 100
)

// session is sealed in a cookie, so it outlasts the daemon and ends with the cluster's token, or with the one that opened it.
// Browsers send a cookie to every port of a host. So the API also wants Key, which only this origin's pages hold.
type session struct {
	holder
	Ends time.Time `json:"ends"`
	Key  string    `json:"key"`
}

func (s session) seal(keys *transport.Keyring, host string) string {
	plain, _ := json.Marshal(s) // it always encodes
	return base64.RawURLEncoding.EncodeToString(keys.Issuer().Seal(plain, "session "+host))
}

func unsealSession(keys *transport.Keyring, host, text string, now time.Time) (s session, valid bool) {
	sealed, _ := base64.RawURLEncoding.DecodeString(text) // what is damaged does not unseal
	plain, err := keys.Unseal(sealed, "session "+host)
	return s, err == nil && json.Unmarshal(plain, &s) == nil && now.Before(s.Ends)
}

func (s session) hasKey(key string) bool {
	return subtle.ConstantTimeCompare([]byte(key), []byte(s.Key)) == 1
}

// codes holds the sign-in codes that have yet to be used, by their hashes.
type codes struct {
	mu     sync.Mutex
	unused map[[sha256.Size]byte]grant
}

type grant struct {
	holder
	ends time.Time
	// issuer is the fingerprint of the cluster's token at the time.
	issuer string
}

func (c *codes) issue(to holder, issuer string, now time.Time) (string, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	maps.DeleteFunc(c.unused, func(_ [sha256.Size]byte, g grant) bool { return !now.Before(g.ends) })
	held := 0
	for _, g := range c.unused {
		if g.Role == to.Role {
			held++
		}
	}
	if held >= maxCodes {
		return "", failure(http.StatusTooManyRequests, "this node has %d unused links to sign in as %s; each lapses after %s", held, to.Role, codeLife)
	}
	if c.unused == nil {
		c.unused = map[[sha256.Size]byte]grant{}
	}
	code := rand.Text()
	c.unused[sha256.Sum256([]byte(code))] = grant{to, now.Add(codeLife), issuer}
	return code, nil
}

func (c *codes) redeem(code, issuer string, now time.Time) (holder, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	hash := sha256.Sum256([]byte(code))
	g := c.unused[hash]
	delete(c.unused, hash)
	return g.holder, now.Before(g.ends) && g.issuer == issuer
}
