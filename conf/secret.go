package conf

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
)

// SecretPrefix begins the name of a placeholder whose value the cluster keeps.
const SecretPrefix = "SECRET-"

// MaxSecret is the most bytes that a secret may have.
const MaxSecret = 64 << 10

var label = regexp.MustCompile(`^\w[\w.-]{0,63}$`)

// ValidateLabel checks the name of a secret or a token. What says which.
func ValidateLabel(what, name string) error {
	if !label.MatchString(name) {
		return fmt.Errorf("a %s's name is up to 64 of A-Z, a-z, 0-9 and _, with . or - after the first, and not %.80q", what, name)
	}
	return nil
}

// SecretVariable names the environment variable that has a secret's value where there is no cluster.
func SecretVariable(name string) string {
	return "GALE_SECRET_" + strings.NewReplacer("-", "_", ".", "_").Replace(strings.ToUpper(name))
}

// NeedsSecrets reports whether only a cluster can read the source, which may be nil.
func (s *Source) NeedsSecrets() bool { return s != nil && len(s.Secrets) > 0 }

// Sensitive returns those of the values that must not be shown. The source may be nil.
func (s *Source) Sensitive() map[string]string {
	if s == nil {
		return nil
	}
	values := maps.Clone(s.Values)
	maps.DeleteFunc(values, func(name, _ string) bool { return slices.Contains(s.Plain, name) })
	return values
}

// Conceal puts the placeholders back in text that may show sensitive values. The source may be nil.
func (s *Source) Conceal(text string) string { return NewConcealer(s.Sensitive()).Replace(text) }

// Public returns the graph with gale's own settings, and no other config, nor any knob's default.
func (t Topology) Public() Topology {
	t.Config = t.Config.Public()
	t.Components = slices.Clone(t.Components)
	for i := range t.Components {
		c := &t.Components[i]
		c.Config, c.KnobDeclarations = c.Config.Public(), slices.Clone(c.KnobDeclarations)
		for j := range c.KnobDeclarations {
			c.KnobDeclarations[j].Default = ""
		}
	}
	return t
}
