package integration

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"
)

// Each script prepares far more than the memory that every process is allowed, or endless input.
func TestInputPastALimitIsRefusedUnderACapOnMemory(t *testing.T) {
	t.Parallel()
	n := loneNode(t)
	aliases := "config:\n  a0: &a0 [x, x, x, x, x, x, x, x]\n"
	for i := 1; i < 12; i++ {
		aliases += fmt.Sprintf("  a%d: &a%[1]d [%s]\n", i, strings.Repeat(fmt.Sprintf("*a%d, ", i-1), 8))
	}
	const prelude = `ulimit -d 1400000; echo x >in
with() { echo "{spouts: [{id: a, type: file, with: {paths: [in]}, $2}], bolts: [{id: b, $1}], streams: [{from: a, to: b}]}" >t.yaml; }
`
	for script, want := range map[string]string{
		`echo "$aliases" >t.yaml; gale check t.yaml`:                                                                                                   "limit of 200000 values",
		`printf 'config: %0400000d' 0 | tr 0 [ >t.yaml; gale check t.yaml`:                                                                             "limit of 60000 YAML tokens",
		`printf 'config: %0100d' 0 | tr 0 [ >t.yaml; gale check t.yaml`:                                                                                "limit of 64",
		`ln -s /dev/zero t.yaml; gale check t.yaml`:                                                                                                    "limit of 1 MiB",
		`with 'type: print'; gale check t.yaml --filter /dev/zero`:                                                                                     "limit of 1 MiB",
		`with 'type: print, parallelism: 1000000000'; gale run t.yaml`:                                                                                 "limit of 65535 tasks",
		`with 'type: print, parallelism: 30000'; gale run t.yaml`:                                                                                      "limit of 4096 executors",
		`with 'type: print, parallelism: 2000' 'parallelism: 2000'; gale run t.yaml`:                                                                   "pairs of executors",
		`with 'type: print'; truncate -s 1500M in; gale run t.yaml`:                                                                                    "limit of 1 MiB",
		`with 'type: map, with: {fields: {x: "len(1..1000000000)"}}'; gale run t.yaml`:                                                                 "memory budget exceeded",
		`with 'command: [cat, /dev/zero]'; gale run t.yaml`:                                                                                            "limit of 100 MiB",
		`with 'command: [python3, in], requirements: r'; ln -s /dev/zero r; gale run t.yaml`:                                                           "at most 1 MiB",
		`with 'type: print'; truncate -s 2G big; gale submit t.yaml`:                                                                                   "256 MiB",
		`with "type: query, with: {sql: 'select $(printf %0300d 0 | sed 's/0/1+(/g')1$(printf %0300d 0 | tr 0 ')') from a'}"; gale check t.yaml`:       "limit of 200 levels",
		`with "type: query, with: {sql: 'select $(printf %0300000d 0 | tr 0 '(')'}"; gale check t.yaml`:                                                "64 KiB",
		`with 'type: print'; head -c 100M /dev/zero | gzip -1 >z; cat z z z z z z z z z z z z z z z >in; gale run t.yaml`:                              "limit of 1 MiB",
		`gale call echo - </dev/zero`:                                                                                                                  "16 MiB",
		`with 'type: parse, with: {format: json, fields: [a]}'; printf '{"a":%0100d%s}' 0 "$(printf %0100d 0 | tr 0 ])" | tr 0 [ >in; gale run t.yaml`: "more than 64 deep",
	} {
		dir := t.TempDir()
		env := []string{inPath(filepath.Dir(galeBinary(t))), "aliases=" + aliases, "TMPDIR=" + t.TempDir(), "GALE_DATA_DIR=" + n.dir}
		if got := shell(t, dir, env, "set +u; "+prelude+script+" || true"); !strings.Contains(got, want) {
			t.Errorf("%s\ndoes not say %q:\n%.2000s", script, want, got)
		}
	}
}
