package cli

import (
	"bytes"
	"encoding/json"
	"fmt"
	"reflect"
	"strings"
	"testing"
)

func TestFlagsMayStandAnywhere(t *testing.T) {
	line, err := parseLine(checkCommand(), strings.Fields("-c a=1 t.yaml --json --filter=f -c -x -- --json y"))
	if got, want := fmt.Sprint(line), "{[-c a=1 --json --filter=f -c -x] [t.yaml] [--json y]}"; err != nil || got != want {
		t.Errorf("got %s, %v; want %s", got, err, want)
	}
}

func TestBadCommandLinesAreRefused(t *testing.T) {
	for line, want := range map[string]string{
		"gale rnu":                `unknown command "rnu"; did you mean "run"?`,
		"gale help nothing":       `unknown command "nothing"`,
		"gale run":                "run needs a TOPOLOGY",
		"gale swap t.yaml":        `swap needs a TOPOLOGY after the NAME "t.yaml"`,
		"gale call f -5":          "put -- before",
		"gale run a b":            `unexpected argument "b"`,
		"gale version now":        `unexpected argument "now"`,
		"gale run a --datadir d":  `run has no flag --datadir; did you mean "--data-dir"?`,
		"gale run a --data-dir":   "--data-dir needs a value",
		"gale check a -c workers": "KEY=VALUE",
	} {
		var stdout, stderr bytes.Buffer
		if status := Main(strings.Fields(line), &stdout, &stderr); status != statusUsage || stdout.Len() > 0 || !strings.Contains(stderr.String(), want) {
			t.Errorf("%s: status %d, output %q, errors %q; want %s", line, status, &stdout, &stderr, want)
		}
	}
}

func TestHelpGoesToStandardOutput(t *testing.T) {
	for line, want := range map[string]string{"gale": "check", "gale help run": "--data-dir", "gale run x -h": "--data-dir", "gale --version": "gale "} {
		var stdout, stderr bytes.Buffer
		if status := Main(strings.Fields(line), &stdout, &stderr); status != 0 || stderr.Len() > 0 || !strings.Contains(stdout.String(), want) {
			t.Errorf("%s: status %d, output %q, errors %q", line, status, &stdout, &stderr)
		}
	}
}

func TestConfigValuesAreJSONOrText(t *testing.T) {
	got := configFlag{}
	for _, setting := range []string{"n=9007199254740993", "b=true", "list=[1]", "text=a,b=c", "zeros=007", `quoted="1"`, "empty="} {
		if err := got.Set(setting); err != nil {
			t.Fatal(err)
		}
	}
	want := configFlag{"n": json.Number("9007199254740993"), "b": true, "list": []any{json.Number("1")},
		"text": "a,b=c", "zeros": "007", "quoted": "1", "empty": ""}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %#v", got)
	}
}
