package flux_test

import (
	"encoding/json"
	"fmt"
	"os"
	"reflect"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/conf/flux"
)

var environment = map[string]string{"N": "3", "SECRET": "hunter2: {a, b} # \"x\"\n", "PIN": "007"}

// read reads text as t.yaml, the way a client and then a worker do.
func read(t *testing.T, text, properties string) (*flux.File, error) {
	t.Chdir(t.TempDir())
	for name, content := range map[string]string{"t.yaml": text, "p.properties": properties} {
		if err := os.WriteFile(name, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	source, err := flux.NewSource("t.yaml", "p.properties", func(name string) (string, bool) {
		value, ok := environment[name]
		return value, ok
	})
	if err != nil {
		return nil, err
	}
	return flux.Read(source)
}

const twoComponents = `spouts:
  - {id: a, type: x}
bolts:
  - {id: b, type: x}
`

func TestReadsEveryKey(t *testing.T) {
	text := `# ${NOT-A-PLACEHOLDER}
x-shared: &shared {type: x, parallelism: 2}
config: {topology.workers: 2, nested: {list: [1.5, true, null, "1"]}}
spouts:
  - <<: *shared
    id: a
    numTasks: 4
    on: {zone: 1}
bolts:
  - {id: b, type: x, on: EVERY_NODE, cpuLoad: 10, config: {k: v}}
streams:
  - {name: unused, from: a, to: b, grouping: {type: FIELDS, args: [f], streamId: s}}
`
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
	for name, text := range map[string]string{
		"plain": text, "BOM and CRLF": "\uFEFF" + strings.ReplaceAll(text, "\n", "\r\n"), "UTF-16": utf16, "markers": "---\n" + text + "...\n",
	} {
		t.Run(name, func(t *testing.T) {
			f, err := read(t, text, "")
			if err != nil {
				t.Fatal(err)
			}
			a, b := f.Components[0], f.Components[1]
			config, _ := json.Marshal(f.Config)
			got := fmt.Sprint(f.Name, " ", string(config), a.Parallelism, a.Tasks, a.On.Labels, b.On.EveryNode, b.Config, b.Inputs[0].Input)
			if want := `t {"nested":{"list":[1.5,true,null,"1"]},"topology.workers":2}2 4 map[zone:1] true map[k:v topology.component.cpu.pcore.percent:10] {a s fields [f] false false}`; got != want {
				t.Errorf("got  %s\nwant %s", got, want)
			}
		})
	}
}

func TestGroupings(t *testing.T) {
	for written, want := range map[string]conf.Grouping{
		"LOCAL_OR_SHUFFLE": conf.LocalOrShuffle, "{type: partial-key, args: f}": conf.PartialKey, "Global": conf.Global,
		"none": conf.None, "{args: [f]}": conf.Fields, "{streamId: s}": conf.Shuffle, "": conf.Shuffle,
	} {
		f, err := read(t, twoComponents+"streams:\n  - from: a\n    to: b\n    grouping: "+written, "")
		if err != nil {
			t.Fatal(err)
		}
		in := f.Component("b").Inputs[0]
		if got := in.DefaultGrouping(&conf.Component{}).Grouping; got != want {
			t.Errorf("%q is %s, want %s", written, got, want)
		}
		if keyed := in.DefaultGrouping(&conf.Component{Key: []string{"k"}}); written == "" && (keyed.Grouping != conf.Fields || keyed.Fields[0] != "k") {
			t.Errorf("the default for a keyed bolt is %+v", keyed)
		}
	}
}

func TestSubstitutedValuesStayValues(t *testing.T) {
	f, err := read(t, `config: {a: ${ENV-SECRET}, b: "${ENV-N}", c: ${ENV-N}, d: ${ENV-PIN}, e: "${p}/${ENV-N}", f: "$${p}"}
spouts: [{id: s, type: x, parallelism: ${ENV-N}}]`, "\uFEFFp = ${not.expanded}\r\n")
	if err != nil {
		t.Fatal(err)
	}
	want := conf.Config{"a": environment["SECRET"], "b": "3", "c": json.Number("3"), "d": "007", "e": "${not.expanded}/3", "f": "${p}"}
	if !reflect.DeepEqual(f.Config, want) || f.Components[0].Parallelism != 3 {
		t.Errorf("config %#v, parallelism %d", f.Config, f.Components[0].Parallelism)
	}
}

func TestMistakesGetTheirLineAndCause(t *testing.T) {
	laughs := "a0: &a0 [x, x, x, x, x, x, x, x, x]\n"
	for i := 1; i < 30; i++ {
		laughs += fmt.Sprintf("a%d: &a%d [%s]\n", i, i, strings.Repeat(fmt.Sprintf("*a%d, ", i-1), 9))
	}
	for _, c := range [][2]string{
		{"", "t.yaml:1: the file is empty"},
		{"# nothing\n", "t.yaml:1: the file is empty"},
		{"just text", `t.yaml:1: the file must be a mapping`},
		{"name: a\nspouts: [\n", "t.yaml:2: not valid YAML"},
		{"spouts:\n\t- id: a\n", "t.yaml:2: not valid YAML: indent with spaces"},
		{"name:\u00a0a\nspouts: []\n", "t.yaml:1: not valid YAML: unexpected key name; the line has a no-break space"},
		{"name: a\n---\nname: b\n", "t.yaml:3: a second YAML document"},
		{"name: a\n# caf\xe9\n", "t.yaml:2: this is not UTF-8"},
		{"# a\r\n# b\r\nspuots: []\r\n", `t.yaml:3: unknown key "spuots"; did you mean "spouts"?`},
		{"name: a\nname: b\n", `t.yaml:2: key "name" appears twice; the first is on line 1`},
		{"\nname: a b\n", `t.yaml:2: topology name "a b"`},
		{"spouts: {id: a}\n", "t.yaml:1: spouts must be a list, not a mapping"},
		{"spouts:\n  - id: a\n", `t.yaml:2: spout "a" needs a type`},
		{"spouts:\n  - type: a\n", `t.yaml:2: a spout needs an id`},
		{"spouts:\n  - id: a\n    paralelism: 2\n", `t.yaml:3: unknown key "paralelism"; did you mean "parallelism"?`},
		{"spouts:\n  - id: a\n    parallelism: 0\n", `t.yaml:3: parallelism must be a whole number of at least 1, or auto, not "0"`},
		{"spouts:\n  - id: a\n    parallelism: ${ENV-SECRET}\n", `not "${ENV-SECRET}"`},
		{"name: ${ENV-SECRET}\n", `topology name "${ENV-SECRET}"`},
		{"bolts:\n  - {id: a, type: x, command: [y]}\n", `t.yaml:2: bolt "a" needs a type, a command or a className, and only one`},
		{"bolts:\n  - id: a\n    command: python3 a.py\n", "t.yaml:3: no shell reads a command, so write it as a list: [python3, a.py]"},
		{"bolts:\n  - id: a\n    command: []\n", "t.yaml:3: the command is empty"},
		{"bolts:\n  - {id: a, type: x, outputs: [f]}\n", `t.yaml:2: bolt "a" has no command, so it takes no outputs`},
		{"bolts:\n  - {id: a, command: x, outputs: {rejected: [f]}}\n", `gale gives every bolt a stream "rejected"`},
		{"spouts:\n  - {id: a, className: " + shellBolt + "}\n", `FluxShellBolt is a bolt, but "a" is listed under spouts`},
		{"bolts:\n  - {id: a, className: " + shellBolt + "}\n", `t.yaml:2: the constructorArgs of "a" must be a command`},
		{shellWith("{name: setEnb, args: [{}]}"), `no method "setEnb"; did you mean "setEnv"?`},
		{shellWith("{name: setNamedStream, args: [s]}"), "the args of setNamedStream must be [NAME, FIELDS]"},
		{"topologySource: {className: com.example.Source}\n", "t.yaml:1: topologySource com.example.Source is Java code"},
		{"includes: [{file: gone.yaml}]\n", "t.yaml:1: cannot include gone.yaml"},
		{"includes: [" + strings.Repeat("t.yaml, ", 40) + "]\n", "more than the limit of 32 includes"},
		{"includes: [t.yaml, t.yaml]\n" + strings.Repeat("#", flux.MaxFileSize*2/3), "the includes together are larger than the limit"},
		{twoComponents + "streams:\n  - {from: a, to: b, grouping: CUSTOM}\n", "t.yaml:6: a custom grouping needs a customClass"},
		{twoComponents + "  - {id: a, type: x}\n", `t.yaml:5: the id "a" is already used on line 2`},
		{twoComponents + "streams:\n  - {from: aa, to: b}\n", `t.yaml:6: there is no component "aa"; did you mean "a"?`},
		{twoComponents + "streams:\n  - {from: a}\n", "t.yaml:6: a stream needs both from and to"},
		{twoComponents + "streams:\n  - {from: b, to: a}\n", `t.yaml:6: "a" is a spout`},
		{twoComponents + "streams:\n  - {from: a, to: b, grouping: shufle}\n", `t.yaml:6: unknown grouping "shufle"; did you mean "shuffle"?`},
		{"\nname: ${ENV-UNSET}\n", "t.yaml:2: ${ENV-UNSET}: the environment variable UNSET is not set"},
		{"name: ${missing}\n", "t.yaml:1: ${missing}: p.properties has no such property"},
		{"name: *nobody\n", "t.yaml:1: there is no anchor &nobody"},
		{"config: &self {a: *self}\n", "t.yaml:1: there is no anchor &self"},
		{laughs, "aliases expand to more than the limit"},
		{"a: " + strings.Repeat("[", 20_000), "nesting is deeper than the limit"},
		{strings.Repeat("- ", 20_000), "nesting is deeper than the limit"},
		{strings.Repeat("a: 1\n", 30_000), "longer than the limit"},
		{strings.Repeat("#", flux.MaxFileSize+1), "larger than the limit of 1 MiB"},
	} {
		_, err := read(t, c[0], "")
		if err == nil || !strings.Contains(err.Error(), c[1]) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%.80q\n got: %.300v\nwant: %s", c[0], err, c[1])
		}
	}
}

func TestPropertiesInAnotherEncodingAreRefused(t *testing.T) {
	_, err := read(t, "name: ${name}\n", "# Latin-1\nname=caf\xe9\n")
	if want := "p.properties:2: this is not UTF-8"; err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got %v, want %s", err, want)
	}
}

func TestLocate(t *testing.T) {
	f, err := read(t, twoComponents+"streams:\n  - {from: a, to: b}\nconfig:\n  k: v\n", "")
	if err != nil {
		t.Fatal(err)
	}
	err = f.Locate(fmt.Errorf("%w %w %w",
		&conf.Problem{Key: "k", Message: "key"},
		&conf.Problem{Component: "b", Message: "bolt"},
		&conf.Problem{Component: "b", Input: &conf.Input{From: "a", Stream: conf.DefaultStream}, Message: "input"}))
	if want := "t.yaml:4: bolt\nt.yaml:6: input\nt.yaml:8: key"; err == nil || err.Error() != want {
		t.Errorf("got %v, want %s", err, want)
	}
}
