package integration

import (
	"crypto/sha256"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net/http"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	cdpnetwork "github.com/chromedp/cdproto/network"
	"github.com/chromedp/chromedp"

	"github.com/gale/gale/transport"
)

// cookie returns the only one that the browser has for its page.
func (b *chromium) cookie() *cdpnetwork.Cookie {
	b.t.Helper()
	found, err := chromedp.Call(b.ctx, cdpnetwork.GetCookies, cdpnetwork.GetCookiesParams{})
	if check(b.t, err); len(found.Cookies) != 1 {
		b.t.Fatalf("the cookies are %s", asJSON(found.Cookies))
	}
	return found.Cookies[0]
}

func TestSigningInOverHTTPSFromAnotherHost(t *testing.T) {
	t.Parallel()
	hosts, _ := newNetwork(t, 2)
	c, desk := startTogether(t, hosts[:1]), hosts[1].inside
	n, env := c.nodes[0], []string{"GALE_ADDR=" + hosts[0].address, "GALE_TOKEN=" + c.token}
	_, submitted := submitTest(n, "paced")
	submitted.ok()
	authority := runGaleIn(t, desk, env, "token", "--ca").ok()

	// The browser below trusts the authority by its key, and so checks no name. Curl checks the whole certificate.
	curl := func(args ...string) string {
		cmd := exec.Command("curl", append([]string{"--silent", "--show-error", "--noproxy", "*", "--max-time", "60"}, args...)...)
		desk.enter(cmd)
		output, _ := cmd.CombinedOutput() // it has any error
		return string(output)
	}
	expectText(t, curl("--cacert", writeFile(t, filepath.Join(t.TempDir(), "ca.pem"), authority), "https://"+n.address+"/signin"), "Sign in to gale")
	expectText(t, curl("https://"+n.address+"/signin"), "certificate")
	expectText(t, curl("http://"+n.address+"/signin"), "use https")

	block, _ := pem.Decode([]byte(authority))
	root, err := x509.ParseCertificate(block.Bytes)
	check(t, err)
	key := sha256.Sum256(root.RawSubjectPublicKeyInfo)
	b := newChromium(t, chromedp.ModifyCmdFunc(desk.enter), chromedp.Flag("ignore-certificate-errors-spki-list", base64.StdEncoding.EncodeToString(key[:])))
	invited := runGaleIn(t, desk, env, "ui", "--role", "deploy")
	expectText(t, invited.stderr, "gale token --ca")
	b.signIn(invited.ok("https://" + n.address + "/signin#"))
	if cookie := b.cookie(); !cookie.Secure || !cookie.HTTPOnly {
		t.Errorf("the cookie is %s", asJSON(cookie))
	}
	b.sees(".bar", "topologies only")
	b.press("a", "paced")
	b.sees("#pace", "Lag unknown")
	b.press("button", "Deactivate")
	b.sees(".title .pill", "inactive")
	b.asks(http.MethodGet, "/api/v1/backup", http.StatusForbidden)
	b.press("button", "Sign out")
	b.sees("main", "Sign in to gale")
}

// The test has its cluster's token, so it can seal the browser's session again with less of its life left.
func TestASessionExpiresAndItsPageIsKept(t *testing.T) {
	t.Parallel()
	c, b := startCluster(t, 1), newChromium(t)
	n := c.nodes[0]
	_, submitted := submitTest(n, "paced")
	submitted.ok()
	b.signIn(n.gale("ui").ok())
	page := "http://" + n.address + "/topologies/paced/workers?window=3h"
	b.open(page)
	b.sees(card("Workers"), "running")

	token, err := transport.ParseToken(c.token)
	check(t, err)
	cookie, label := b.cookie(), "session "+n.address
	sealed, err := base64.RawURLEncoding.DecodeString(cookie.Value)
	check(t, err)
	plain, err := token.Unseal(sealed, label)
	check(t, err)
	var session map[string]any
	check(t, json.Unmarshal(plain, &session))
	ends, err := time.Parse(time.RFC3339, fmt.Sprint(session["ends"]))
	check(t, err)
	check(t, near("the session's hours", time.Until(ends).Hours(), 12, 0.2))
	check(t, near("the cookie's hours", time.Until(time.Unix(int64(cookie.Expires), 0)).Hours(), 12, 0.2))
	endIn := func(life time.Duration) {
		ends = time.Now().Add(life)
		session["ends"] = ends
		_, err := chromedp.Call(b.ctx, cdpnetwork.SetCookie, cdpnetwork.SetCookieParams{Name: cookie.Name, URL: page, Path: "/",
			Value: base64.RawURLEncoding.EncodeToString(token.Seal([]byte(asJSON(session)), label))})
		check(t, err)
	}
	endIn(time.Hour)
	b.asks(http.MethodGet, "/api/v1/session", http.StatusOK)

	endIn(3 * time.Second)
	if text := b.sees("body", "Sign in to gale", "Your session has ended"); time.Now().Before(ends) || strings.Contains(text, "paced") {
		t.Errorf("%s before the session's end, the page has: %s", time.Until(ends), text)
	}
	b.open(n.gale("ui").ok())
	b.sees(card("Workers"), "running")
	b.await("location.href", page)
}
