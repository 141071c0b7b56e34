package flux_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/conf/flux"
)

const shellBolt = "org.apache.storm.flux.wrappers.bolts.FluxShellBolt"

func shellWith(methods string) string {
	return "bolts:\n  - {id: a, className: " + shellBolt + ", constructorArgs: [[run, ''], [old]], configMethods: [" + methods + "]}\n"
}

func TestShellClassesTakeEveryConfigMethod(t *testing.T) {
	f, err := read(t, shellWith(`{name: setDefaultStream, args: [[x, y]]}, {name: setNamedStream, args: [bad, [line]]},
    {name: addComponentConfig, args: [k, [1.0, b]]}, {name: setEnv, args: [{A: 007}]}, {name: changeChildCWD, args: [false]}`), "")
	if err != nil {
		t.Fatal(err)
	}
	c := f.Component("a")
	config, _ := json.Marshal(c.Config)
	got := fmt.Sprintf("%q %v %v %s %v", c.Shell.Args, c.Shell.Streams, c.Shell.Env, config, c.Shell.InWorkerDir)
	if want := `["run" ""] [{default [x y] map[] false} {bad [line] map[] false}] map[A:007] {"k":[1.0,"b"]} true`; got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestIncludesMergeAsInStorm(t *testing.T) {
	included := filepath.Join(t.TempDir(), "other.yaml")
	text := "\uFEFF" + strings.ReplaceAll(`name: theirs
includes: [{file: passed-over.yaml}]
config: {both: theirs, new: "${p}"}
bolts: [{id: b, type: theirs}, {id: c, type: theirs}]
streams: [{from: a, to: b, grouping: all}, {from: b, to: c}]
`, "\n", "\r\n")
	if err := os.WriteFile(included, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	for override, winner := range map[bool]string{false: "ours", true: "theirs"} {
		f, err := read(t, fmt.Sprintf(`name: ours
includes: [{file: %q, override: %t}]
config: {both: ours}
spouts: [{id: a, type: ours}]
bolts: [{id: b, type: ours}]
streams: [{from: a, to: b}]`, included, override), "p=value")
		if err != nil {
			t.Fatal(err)
		}
		b, c := f.Component("b"), f.Component("c")
		got := fmt.Sprintln(f.Name, f.Config, b.Type.Text(), len(b.Inputs), b.Inputs[0].Grouping, c.Inputs[0].From)
		if want := fmt.Sprintf("%s map[both:%[1]s new:value] %[1]s 1 all b\n", winner); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
	_, err := read(t, fmt.Sprintf("includes: [%q]", included), "p=value")
	if want := `other.yaml:5: there is no component "a"`; err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got %v, want %s", err, want)
	}
}

func TestPlaceholdersInURLsAndLists(t *testing.T) {
	const properties = "odd=a/b@c:d e?#&%\nhost=[::1]:5432\nlist=[\"x, y\", \"${z}\"]\nurl=pg://u:p@h/d?a=b\ndir=/a b"
	const escaped = "a%2Fb%40c%3Ad%20e%3F%23%26%25"
	for written, want := range map[string]string{
		"pg://${odd}:${odd}@${host}/${odd}?k=${odd}": strings.ReplaceAll("pg://*:*@[::1]:5432/*?k=*", "*", escaped),
		"--url=http://h/${odd} ${odd}":               "--url=http://h/" + escaped + " a/b@c:d e?#&%",
		"http://${odd}/":                             "http://a%2Fb%40c:d%20e%3F%23%26%25/",
		"${url}":                                     "pg://u:p@h/d?a=b",
		"sqlite:${dir}/d file://${dir}":              "sqlite:/a b/d file:///a b",
		"${list[0]}|${list[1]}":                      "x, y|${z}",
		flux.Escape("${a} $${b}"):                    "${a} $${b}",
	} {
		f, err := read(t, fmt.Sprintf("config: {k: %q}", written), properties)
		if err != nil || f.Config["k"] != want {
			t.Fatalf("%s gave %+v, %v; want %s", written, f, err, want)
		}
	}
	if _, err := read(t, "name: ${list[2]}", properties); err == nil || !strings.Contains(err.Error(), "has no item 2 in list") {
		t.Errorf("an item past the end gave %v", err)
	}
	if got := conf.NewConcealer(map[string]string{"odd": "a/b@c:d e?#&%"}).Replace("dial pg://u:" + escaped + "@h"); got != "dial pg://u:${odd}@h" {
		t.Errorf("concealed as %s", got)
	}
}

func TestMistakesInGeneratedTextHaveNoLine(t *testing.T) {
	_, err := flux.Read(conf.Source{File: "t.py", Generated: `{"spouts": [{"id": "a"}]}`})
	if err == nil || !strings.HasPrefix(err.Error(), `t.py: spout "a" needs`) {
		t.Errorf("got %v", err)
	}
}
