package fsm

import "time"

// MaxTokens is how many named tokens a cluster may have at once.
const MaxTokens = 1000

// Token is a limited token with a name. The state holds it by the digest of its text, and never has the text.
type Token struct {
	Name string    `json:"name"`
	Role string    `json:"role"`
	Time time.Time `json:"time"`
}

// TokenNamed returns the digest of the token that has a name.
func (s *State) TokenNamed(name string) (digest string, found bool) {
	for digest, token := range s.Tokens {
		if token.Name == name {
			return digest, true
		}
	}
	return "", false
}

// AddToken makes a token valid. Issuer is the fingerprint of the cluster's token, with which it ends.
type AddToken struct {
	Digest string `json:"digest"`
	Token  Token  `json:"token"`
	Issuer string `json:"issuer"`
}

func (c AddToken) apply(s *State) error {
	switch digest, taken := s.TokenNamed(c.Token.Name); {
	case digest == c.Digest || s.Revoked[c.Digest]:
		return nil
	case taken:
		return refuse("there is a token named %q already; `gale token --revoke %[1]s` frees the name", c.Token.Name)
	case s.Rotation.UnderWay():
		return refuse("the cluster's token is being changed, which ends every limited one; try again when that is done")
	case len(s.Tokens) >= MaxTokens:
		return refuse("the cluster has its limit of %d tokens; revoke one", MaxTokens)
	}
	s.Tokens = with(s.Tokens, c.Digest, c.Token)
	return s.checkSeal(c.Issuer)
}

// RevokeToken ends a limited token, named or shared.
type RevokeToken struct {
	Digest string `json:"digest"`
}

func (c RevokeToken) apply(s *State) error {
	if _, named := s.Tokens[c.Digest]; !named && !s.Revoked[c.Digest] && s.Rotation.UnderWay() {
		return refuse("the cluster's token is being changed, which ends every limited one; try again when that is done")
	}
	s.Tokens, s.Revoked = without(s.Tokens, c.Digest), with(s.Revoked, c.Digest, true)
	return nil
}
