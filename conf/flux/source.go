package flux

import (
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/magiconair/properties"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/conf/bom"
)

// MaxFileSize is the most bytes that a topology or properties file may have.
const MaxFileSize = 1 << 20

// NewSource finds what each placeholder in a topology file stands for: ${ENV-X} in the environment,
// and any other in the properties file filter, which may be "". ${SECRET-X} may be in either.
func NewSource(file, filter string, lookupEnv func(string) (string, bool)) (conf.Source, error) {
	return newSource(file, filter, lookupEnv, false)
}

// NewClusterSource is NewSource, but lists each ${SECRET-X} in Secrets and gives it no value.
func NewClusterSource(file, filter string, lookupEnv func(string) (string, bool)) (conf.Source, error) {
	return newSource(file, filter, lookupEnv, true)
}

func newSource(file, filter string, lookupEnv func(string) (string, bool), forCluster bool) (conf.Source, error) {
	props := properties.NewProperties()
	if filter != "" {
		text, err := ReadText(filter)
		if err != nil {
			return conf.Source{}, err
		}
		loader := properties.Loader{Encoding: properties.UTF8, DisableExpansion: true}
		if props, err = loader.LoadBytes([]byte(text)); err != nil {
			return conf.Source{}, fmt.Errorf("%s: %w", filter, err)
		}
	}
	secrets := map[string]bool{}
	lookup := func(name string) (string, error) {
		if secret, ok := strings.CutPrefix(name, conf.SecretPrefix); ok {
			if err := conf.ValidateLabel("secret", secret); err != nil || forCluster {
				secrets[secret] = true
				return standIn(name), err
			}
			return localSecret(secret, props, lookupEnv)
		}
		if variable, ok := strings.CutPrefix(name, "ENV-"); ok {
			if value, ok := lookupEnv(variable); ok {
				return value, nil
			}
			return "", fmt.Errorf("the environment variable %s is not set", variable)
		}
		if filter == "" {
			return "", fmt.Errorf("give its value with --filter FILE, or write ${ENV-%s} for an environment variable", name)
		}
		value, err := property(props, name)
		if err != nil {
			return "", fmt.Errorf("%s %w", filter, err)
		}
		return value, nil
	}
	source, size := conf.Source{File: file}, 0
	root, err := parseAll(source, lookup, func(_ int, in include) (string, error) {
		text, err := ReadText(in.find(filepath.Dir(file)))
		if size += len(text); size > MaxFileSize {
			return "", fmt.Errorf("the includes together are larger than the limit of %d MiB", MaxFileSize>>20)
		}
		source.Includes = append(source.Includes, text)
		return text, err
	})
	if err != nil {
		return conf.Source{}, err
	}
	source.Values, source.Plain, source.Secrets = root.doc.values, root.doc.plain, slices.Sorted(maps.Keys(secrets))
	for secret := range secrets {
		delete(source.Values, conf.SecretPrefix+secret)
	}
	return source, nil
}

// standIn is the value of a secret while only the cluster knows the real one.
func standIn(name string) string { return "${" + name + "}" }

func localSecret(name string, props *properties.Properties, lookupEnv func(string) (string, bool)) (string, error) {
	if value, ok := props.Get(conf.SecretPrefix + name); ok {
		return value, nil
	} else if value, _ := lookupEnv(conf.SecretVariable(name)); value != "" {
		return value, nil
	}
	return "", fmt.Errorf("with no cluster, give its value in the environment variable %s, or as the property %s%s with --filter FILE",
		conf.SecretVariable(name), conf.SecretPrefix, name)
}

var indexed = regexp.MustCompile(`^(.+)\[(\d+)\]$`)

// property returns a property's value or, for NAME[N], an item of one that is written as a list.
func property(props *properties.Properties, name string) (string, error) {
	if value, ok := props.Get(name); ok {
		return value, nil
	}
	parts := indexed.FindStringSubmatch(name)
	if parts == nil {
		return "", fmt.Errorf("has no such property; %s", conf.Suggest(name, props.Keys()))
	}
	value, err := property(props, parts[1])
	if err != nil {
		return "", err
	}
	r := &reading{}
	items := r.parse("", Escape(value)).Texts()
	if i, err := strconv.Atoi(parts[2]); err == nil && r.err() == nil && i < len(items) {
		return items[i], nil
	}
	return "", fmt.Errorf(`has no item %s in %s; write a list as ["a", "b"], and count from 0`, parts[2], parts[1])
}

// ReadText returns a file's text with LF line ends, from UTF-8 or, after a byte order mark, UTF-16.
func ReadText(path string) (string, error) {
	f, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer f.Close()
	text, err := io.ReadAll(io.LimitReader(bom.NewReader(f), MaxFileSize+1))
	if err != nil {
		return "", err
	}
	if len(text) > MaxFileSize {
		return "", fmt.Errorf("%s is larger than the limit of %d MiB", path, MaxFileSize>>20)
	}
	unified := strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(text))
	for i, line := range strings.Split(unified, "\n") {
		if !utf8.ValidString(line) || strings.Contains(line, "\x00") {
			return "", fmt.Errorf("%s:%d: this is not UTF-8 text; save the file as UTF-8", path, i+1)
		}
	}
	return unified, nil
}
