package flux

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/gale/gale/conf"
)

var (
	// ordinary matches a word, a number, or a few of those joined, such as eu-west-1.
	ordinary = regexp.MustCompile(`^-?(` + ordinaryPart + `)([-_.](` + ordinaryPart + `))*$`)
	// secretHint matches the names and the surroundings of values that are secrets however they look.
	secretHint = regexp.MustCompile(`(?i)pass|pwd|secret|token|key|cred|auth|salt|private|sign|cookie|(^|[^a-z])(pw|pin|psk|-p)([^a-z]|$)|\}[^/\s]*@`)
)

const (
	ordinaryPart = `\p{Lu}?\p{Ll}+|\p{Lu}+|\d{1,8}|v\d{1,2}|\d{1,4}(ms|s|m|h|d)`
	maxOrdinary  = 16
)

// plainNames lists the placeholders whose values are ordinary words or numbers, and that are never used as a secret would be.
func plainNames(root Value) []string {
	hinted := map[string]bool{}
	var visit func(v Value, inSecret bool)
	visit = func(v Value, inSecret bool) {
		for _, name := range v.placeholders() {
			hinted[name] = hinted[name] || inSecret || secretHint.MatchString(v.written)
		}
		for i, item := range v.items {
			afterFlag := v.shape == list && i > 0 && secretHint.MatchString(v.items[i-1].written)
			visit(item, inSecret || afterFlag || secretHint.MatchString(item.key))
		}
	}
	visit(root, false)
	values := root.doc.values
	return slices.DeleteFunc(slices.Sorted(maps.Keys(values)), func(name string) bool {
		return hinted[name] || secretHint.MatchString(name) || len(values[name]) > maxOrdinary || !ordinary.MatchString(values[name])
	})
}

// placeholders names those in a scalar.
func (v Value) placeholders() []string { return placeholdersIn(v.written) }

func placeholdersIn(written string) (names []string) {
	for _, found := range placeholderPattern.FindAllString(written, -1) {
		if !strings.HasPrefix(found, "$$") {
			names = append(names, found[2:len(found)-1])
		}
	}
	return names
}

// secretIn returns the name of the first placeholder in written text that is a secret's, or "".
func secretIn(written string) string {
	for _, name := range placeholdersIn(written) {
		if strings.HasPrefix(name, conf.SecretPrefix) {
			return name
		}
	}
	return ""
}

// eachSecret visits the scalars at or below v that hold a secret.
func (v Value) eachSecret(visit func(scalar Value, name string)) {
	if name := secretIn(v.written); name != "" {
		visit(v, name)
	}
	for _, item := range v.items {
		item.eachSecret(visit)
	}
}

func notSecret(name, where string) string {
	return fmt.Sprintf("${%s} cannot stand in %s, which every reader of the cluster sees; use ${ENV-NAME} there", name, where)
}

// refuseSecrets reports those in the parts of a file that are shown as they are.
func refuseSecrets(root Value) {
	refuse := func(of Value, keys ...string) {
		for _, v := range slices.Concat(of.among(keys...), of.Get("config").among(conf.SettingKeys()...)) {
			v.eachSecret(func(scalar Value, name string) { scalar.doc.report(scalar.line, "%s", notSecret(name, v.key)) })
		}
	}
	refuse(root, "name", "program", "streams", "workerHooks")
	for _, c := range slices.Concat(root.Get("spouts").items, root.Get("bolts").items) {
		refuse(c, slices.AppendSeq([]string{"id", "type", "className", "parallelism", "numTasks", "on", "outputs", "state"}, maps.Keys(resourceHints))...)
	}
}

// RefuseShownSecrets reports each secret that the component's description, which is not kept secret, would give away.
func (c *Component) RefuseShownSecrets(described *conf.Component) {
	names := slices.Concat(described.Key, []string{described.Function})
	for _, s := range described.Streams {
		names = append(names, s.Fields...)
	}
	c.At.eachSecret(func(v Value, name string) {
		inPath := func(p conf.LocalPath) bool {
			return strings.Contains(v.text, p.Path) && strings.Contains(p.Path, v.doc.values[name])
		}
		if slices.ContainsFunc(described.LocalPaths, inPath) {
			v.doc.report(v.line, "%s", notSecret(name, "a local path"))
		} else if slices.Contains(names, v.text) {
			v.doc.report(v.line, "%s", notSecret(name, "the name of a field or a function"))
		}
	})
}
