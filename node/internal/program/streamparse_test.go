package program

import (
	"strings"
	"testing"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/conf/flux"
)

func TestAProjectsSettingsAreCheckedByName(t *testing.T) {
	for _, c := range [][3]string{
		{`{"envs": {"a": {}, "b": {}}}`, "", "several envs (a, b)"},
		{`{"envs": {"prod": {}}}`, "prd", `no env "prd"; did you mean "prod"?`},
		{`{"serializer": "json", "envs": {"a": {"serializer": "msgpack"}}}`, "", `the serializer is "msgpack"`},
		{`{"envs": [`, "", "unexpected end"},
	} {
		if _, err := readProject(c[0], c[1]); err == nil || !strings.Contains(err.Error(), c[2]) {
			t.Errorf("%s: got %v, want %s", c[0], err, c[2])
		}
	}
}

func TestAnyTextInAProjectsConfigStaysAsItIs(t *testing.T) {
	const odd = "${a} $${b} <&> \"\\/ \x00\t\r\n\u2028\u0085 #: é😀"
	project, err := readProject(`{"envs": {"a": {"log": {"level": "DEBUG"}, "options": {"k": "overruled"}}}}`, "")
	must(t, err)
	text, err := project.complete(sparseTopology{Config: conf.Config{"k": odd, "n": "1"}}, "src", "")
	must(t, err)
	f, err := flux.Read(conf.Source{File: "t.py", Generated: text})
	must(t, err)
	if f.Config["k"] != odd || f.Config["n"] != "1" || f.Config["pystorm.log.level"] != "debug" {
		t.Errorf("the config is %q", f.Config)
	}
}
