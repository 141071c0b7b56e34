package transport

import "slices"

// Keyring is the tokens that a node holds: one, or two while the cluster changes its token. It never changes.
type Keyring struct {
	// tokens are all trusted. The first issues and seals.
	tokens    []Token
	authority *Authority
	texts     []map[Role]string
}

// NewKeyring returns a keyring that speaks as issuer, and trusts the others too.
func NewKeyring(issuer Token, others ...Token) (k *Keyring, err error) {
	k = &Keyring{tokens: append([]Token{issuer}, others...)}
	if k.authority, err = NewAuthority(issuer); err != nil {
		return nil, err
	}
	k.texts = append(k.texts, k.authority.texts())
	for _, token := range others {
		other, err := NewAuthority(token)
		if err != nil {
			return nil, err
		}
		k.authority.roots.AddCert(other.root)
		k.texts = append(k.texts, other.texts())
	}
	return k, nil
}

// Issuer returns the token that this node's certificates derive from.
func (k *Keyring) Issuer() Token { return k.tokens[0] }

// Tokens returns the issuer, followed by the others.
func (k *Keyring) Tokens() []Token { return slices.Clone(k.tokens) }

// Authority returns the issuer's.
func (k *Keyring) Authority() *Authority { return k.authority }

// Unseal opens what any of the tokens has sealed.
func (k *Keyring) Unseal(sealed []byte, label string) (plain []byte, err error) {
	for _, token := range k.tokens {
		if plain, err = token.Unseal(sealed, label); err == nil {
			break
		}
	}
	return plain, err
}
