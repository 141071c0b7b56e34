package httpapi

import (
	"testing"
	"time"

	"github.com/gale/gale/transport"
)

func TestACodeWorksOnceAndBriefly(t *testing.T) {
	var c codes
	now := time.Now()
	issue := func() string {
		code, err := c.issue(holder{Role: transport.Read}, "issuer", now)
		if err != nil {
			t.Fatal(err)
		}
		return code
	}
	code := issue()
	if role, valid := c.redeem(code, "issuer", now); !valid || role.Role != transport.Read {
		t.Errorf("a new code gives %q, %v", role, valid)
	}
	_, again := c.redeem(code, "issuer", now)
	_, late := c.redeem(issue(), "issuer", now.Add(codeLife))
	_, rotated := c.redeem(issue(), "another", now)
	_, empty := c.redeem("", "", now)
	if again || late || rotated || empty {
		t.Errorf("a code works: used %v, late %v, of an old token %v, empty %v", again, late, rotated, empty)
	}
	for range maxCodes {
		issue()
	}
	_, full := c.issue(holder{Role: transport.Read}, "issuer", now)
	_, admin := c.issue(holder{Role: transport.Admin}, "issuer", now)
	_, later := c.issue(holder{Role: transport.Read}, "issuer", now.Add(codeLife))
	if full == nil || admin != nil || later != nil {
		t.Errorf("past the limit: %v; for another role: %v; later: %v", full, admin, later)
	}
}

func TestASessionIsForOneAddressAndEnds(t *testing.T) {
	keys, err := transport.NewKeyring(transport.NewToken())
	if err != nil {
		t.Fatal(err)
	}
	now := time.Now()
	sealed := session{holder: holder{Role: transport.Read}, Ends: now.Add(sessionLife), Key: "key"}.seal(keys, "a:1")
	if s, valid := unsealSession(keys, "a:1", sealed, now); !valid || s.Role != transport.Read || !s.hasKey("key") || s.hasKey("") {
		t.Errorf("it unseals as %+v, %v", s, valid)
	}
	_, elsewhere := unsealSession(keys, "a:2", sealed, now)
	_, late := unsealSession(keys, "a:1", sealed, now.Add(sessionLife))
	_, cut := unsealSession(keys, "a:1", sealed[:5], now)
	if elsewhere || late || cut {
		t.Errorf("it is valid: elsewhere %v, late %v, cut short %v", elsewhere, late, cut)
	}
}
