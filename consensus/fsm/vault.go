package fsm

import (
	"bytes"
	"time"
)

// MaxSecrets is how many secrets a cluster keeps.
const MaxSecrets = 1000

// Secret is a value for ${SECRET-NAME}. A version that uses it has a copy among its own Secrets.
type Secret struct {
	Sealed   []byte    `json:"sealed"`
	SealedBy string    `json:"sealed_by"`
	Time     time.Time `json:"time"`
	// Index is that of the command that set it.
	Index uint64 `json:"index,omitempty"`
}

// SealSecret makes a secret that opens only under its own name.
func SealSecret(name, value string, set time.Time, sealer Sealer) Secret {
	return Secret{Sealed: sealer.Seal([]byte(value), "secret "+name), SealedBy: sealer.Fingerprint(), Time: set}
}

// Open reverses SealSecret.
func (s Secret) Open(name string, sealer Unsealer) (string, error) {
	value, err := sealer.Unseal(s.Sealed, "secret "+name)
	return string(value), err
}

// SetSecret adds or replaces a secret.
type SetSecret struct {
	Name   string `json:"name"`
	Secret Secret `json:"secret"`
	// Seen is the index that the proposer had reached, so that a late repeat cannot undo a newer value.
	Seen uint64 `json:"seen"`
}

func (c SetSecret) apply(s *State) error {
	switch known, exists := s.Secrets[c.Name]; {
	case bytes.Equal(known.Sealed, c.Secret.Sealed):
		return nil
	case c.Seen < known.Index:
		return refuse("the secret %q was set by someone else meanwhile", c.Name)
	case !exists && len(s.Secrets) >= MaxSecrets:
		return refuse("the cluster has its limit of %d secrets; delete one", MaxSecrets)
	}
	c.Secret.Index = s.Index
	s.Secrets = with(s.Secrets, c.Name, c.Secret)
	return s.checkSeal(c.Secret.SealedBy)
}

// DeleteSecret removes a secret, unless it has been set again since Seen.
type DeleteSecret struct {
	Name string `json:"name"`
	Seen uint64 `json:"seen"`
}

func (c DeleteSecret) apply(s *State) error {
	if c.Seen < s.Secrets[c.Name].Index {
		return refuse("the secret %q was set by someone else meanwhile", c.Name)
	}
	s.Secrets = without(s.Secrets, c.Name)
	return nil
}

// ResealSecret replaces a secret with the same, sealed by the new token.
type ResealSecret struct {
	Name   string `json:"name"`
	Secret Secret `json:"secret"`
}

func (c ResealSecret) apply(s *State) error {
	// Any value that is set in this step has the new seal already.
	known, exists := s.Secrets[c.Name]
	if exists && s.Rotation.Step == Reissue && s.Rotation.To == c.Secret.SealedBy && known.SealedBy != s.Rotation.To {
		known.Sealed, known.SealedBy = c.Secret.Sealed, c.Secret.SealedBy
		s.Secrets = with(s.Secrets, c.Name, known)
	}
	return nil
}
