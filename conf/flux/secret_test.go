package flux_test

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/gale/gale/conf/flux"
)

func TestOnlyOrdinaryValuesInOrdinaryPlacesArePlain(t *testing.T) {
	for _, c := range []struct {
		config, value string
		plain         bool
	}{
		{"stage: ${ENV-X}", "prod", true},
		{"limit: ${ENV-X}", "5000", true},
		{"region: ${ENV-X}", "eu-west-1", true},
		{"url: 'pg://u@db/${ENV-X}'", "orders", true},
		{"x: ${ENV-X}", "hunter2", false},
		{"x: ${ENV-X}", "correct-horse-battery", false},
		{"x: ${ENV-X}", "4111111111111111", false},
		{"x: ${ENV-DB_PASS}", "admin", false},
		{"a: ${ENV-X}, password: ${ENV-X}", "admin", false},
		{"url: 'pg://u:${ENV-X}@db/orders'", "admin", false},
		{"dsn: 'host=a pwd=${ENV-X}'", "admin", false},
		{"headers: {Authorization: [a, b, 'Basic ${ENV-X}']}", "admin", false},
		{"args: [--password, '${ENV-X}']", "admin", false},
		{"x: ${SECRET-X}", "prod", false},
	} {
		file := filepath.Join(t.TempDir(), "t.yaml")
		if err := os.WriteFile(file, []byte("config: {"+c.config+"}"), 0o600); err != nil {
			t.Fatal(err)
		}
		source, err := flux.NewSource(file, "", func(string) (string, bool) { return c.value, true })
		if err != nil || slices.Contains(source.Plain, "ENV-X") != c.plain || (source.Conceal(c.value) == c.value) != c.plain {
			t.Errorf("%+v: got %+v, %v", c, source, err)
		}
	}
}
