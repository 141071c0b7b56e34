package venv

import (
	"os"
	"strings"
	"testing"
)

func TestNestedRequirementsCountTowardsAnEnvironment(t *testing.T) {
	t.Chdir(t.TempDir())
	for name, text := range map[string]string{"a.txt": "one\r\n-r b.txt\r\n", "b.txt": "two\n--constraint=c.txt\n-r a.txt", "c.txt": "three"} {
		if err := os.WriteFile(name, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	text, err := readAll("a.txt", map[string]bool{})
	for _, want := range []string{"one", "two", "three"} {
		if err != nil || strings.Count(string(text), want) != 1 {
			t.Errorf("%q, %v: want %s once", text, err, want)
		}
	}
}
