package httpapi

import (
	"cmp"
	"crypto/rand"
	"encoding/hex"
	"net/http"
	"time"

	"github.com/gale/gale/node/api"
	"github.com/gale/gale/transport"
	"github.com/gale/gale/ui"
)

const (
	invitationsPath = "/api/v1/invitations"
	// keyHeader carries a session's Key.
	keyHeader = "Gale-Session-Key"
	// maxSignIn bounds the one request that is read from a stranger, in bytes.
	maxSignIn = 1 << 10
)

// authenticator signs browsers in and out.
type authenticator struct {
	Access
	codes codes
}

// cookie is named after the address, so that nodes on one host do not sign each other's users out.
func cookie(r *http.Request, value string, maxAge int) *http.Cookie {
	return &http.Cookie{Name: "gale-" + hex.EncodeToString([]byte(r.Host)), Value: value, Path: "/", MaxAge: maxAge,
		HttpOnly: true, Secure: r.TLS != nil, SameSite: http.SameSiteStrictMode}
}

// sessionHolder returns whose session a request has, if any. The UI's own files hold no data, and need only the cookie.
func (a *authenticator) sessionHolder(r *http.Request) holder {
	sent, err := r.Cookie(cookie(r, "", 0).Name)
	if err != nil {
		return holder{}
	}
	s, valid := unsealSession(a.Keys(), r.Host, sent.Value, time.Now())
	if !valid || !a.stands(s.holder) || !forPage(r) && !s.hasKey(r.Header.Get(keyHeader)) {
		return holder{}
	}
	return s.holder
}

func forPage(r *http.Request) bool { return r.Method == http.MethodGet && ui.Has(r.URL.Path) }

// invite needs a token, so that a session cannot prolong itself.
func (a *authenticator) invite(w http.ResponseWriter, r *http.Request, host holder) {
	invitation, err := decode[api.Invitation](r)
	own := host.Role
	role := cmp.Or(invitation.Role, own)
	rank := map[transport.Role]int{transport.Metrics: 1, transport.Read: 2, transport.Deploy: 3, transport.Admin: 4}
	var code string
	switch {
	case err != nil:
	case rank[role] == 0:
		err = failure(http.StatusBadRequest, "the UI's roles are admin, deploy, read and metrics, and not %.40q", role)
	case rank[role] > rank[own]:
		err = failure(http.StatusForbidden, "a %s token cannot sign anyone in as %s", own, role)
	default:
		code, err = a.codes.issue(holder{role, host.Name, host.Token}, a.Keys().Issuer().Fingerprint(), time.Now())
	}
	if err != nil {
		refuse(w, err)
		return
	}
	reply(w, http.StatusOK, api.SignInCode{Code: code})
}

// ServeHTTP answers the requests that need no session.
func (a *authenticator) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	switch r.Method {
	case http.MethodPost:
		a.signIn(w, r)
	case http.MethodDelete:
		http.SetCookie(w, cookie(r, "", -1))
		reply(w, http.StatusOK, struct{}{})
	default:
		ui.Serve(w, r)
	}
}

func (a *authenticator) signIn(w http.ResponseWriter, r *http.Request) {
	r.Body = http.MaxBytesReader(w, r.Body, maxSignIn)
	given, err := decode[api.SignInCode](r)
	guest, valid := a.codes.redeem(given.Code, a.Keys().Issuer().Fingerprint(), time.Now())
	if err != nil || !valid || !a.stands(guest) {
		refuse(w, failure(http.StatusUnauthorized, "This link has been used, has lapsed, or is for another node."))
		return
	}
	s := session{holder: guest, Ends: time.Now().Add(sessionLife), Key: rand.Text()}
	http.SetCookie(w, cookie(r, s.seal(a.Keys(), r.Host), int(sessionLife.Seconds())))
	reply(w, http.StatusOK, map[string]string{"key": s.Key})
}
