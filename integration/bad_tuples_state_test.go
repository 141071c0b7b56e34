package integration

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
)

// history is what picky_state emits.
type history struct{ Number, Count, Sum int }

var pickyStateCommands = []string{"python3, picky_state.py", "node, picky_state.js"}

// pickyStateFolder has that many lines, and returns what a plain calculation gives for those that are not bad.
func pickyStateFolder(t *testing.T, command string, lines, keys, kept int, kind func(n int) string) (localFolder, []history) {
	f := scriptFolder(t, fmt.Sprintf(`name: picky
spouts: [{id: lines, type: file, with: {paths: ["${ENV-DIR}/in.txt"]}}]
bolts:
  - {id: parse, type: parse, with: {format: json, fields: [key, kind, number]}}
  - {id: picky, command: [%s], env: {KEPT: "%d"}, state: {by: [key]}, outputs: [number, count, sum, pid]}
  - {id: out, type: file, with: {path: "${ENV-DIR}/out.jsonl"}}
streams: [{from: lines, to: parse}, {from: parse, to: picky}, {from: picky, to: out}]
`, command, kept))
	var text strings.Builder
	var wanted []history
	seen, sums := make([][]int, keys), make([]int, keys)
	for n := range lines {
		key := n % keys
		fmt.Fprintf(&text, `{"key":%d,"kind":%q,"number":%d}`+"\n", key, kind(n), n)
		if kind(n) == "bad" {
			continue
		}
		seen[key], sums[key] = append(seen[key], n), sums[key]+n
		if gone := len(seen[key]) - kept - 1; gone >= 0 {
			sums[key] -= seen[key][gone]
		}
		wanted = append(wanted, history{n, len(seen[key]), sums[key]})
	}
	writeFile(t, f.path("in.txt"), text.String())
	return f, wanted
}

// checkHistories holds the output against the start of what is wanted, and counts its lines and the children that gave them.
func checkHistories(t *testing.T, f localFolder, wanted []history) (lines, children int) {
	t.Helper()
	pids := map[int]bool{}
	for i, line := range linesIn(f.path("out.jsonl")) {
		var got struct {
			history
			Pid int
		}
		check(t, json.Unmarshal([]byte(line), &got))
		if i >= len(wanted) || got.history != wanted[i] {
			t.Fatalf("line %d is %s, want %v", i+1, line, wanted[min(i, len(wanted)-1)])
		}
		lines, pids[got.Pid] = i+1, true
	}
	return lines, len(pids)
}

func TestAScriptsFailedLinesLeaveNothingInItsState(t *testing.T) {
	t.Parallel()
	mixed := func(n int) string { return map[int]string{17: "flaky", 99: "bad"}[n%100] }
	for name, c := range map[string]struct {
		lines, keys, kept, children int
		kind                        func(n int) string
	}{
		"many keys":   {5000, 37, 3, 1, mixed},
		"one key":     {2000, 1, 3, 1, mixed},
		"in a row":    {700, 3, 3, 1, func(n int) string { return map[bool]string{true: "bad"}[n >= 100 && n < 600] }},
		"large state": {2500, 1, 2000, 2, func(n int) string { return map[bool]string{true: mixed(n)}[n > 2000] }},
	} {
		for _, command := range pickyStateCommands {
			t.Run(name+" "+command, func(t *testing.T) {
				f, wanted := pickyStateFolder(t, command, c.lines, c.keys, c.kept, c.kind)
				f.gale("run").ok()
				if lines, children := checkHistories(t, f, wanted); lines != len(wanted) || children > c.children {
					t.Errorf("%d children gave %d lines, want %d from %d", children, lines, len(wanted), c.children)
				}
			})
		}
	}
}

func TestOutputGoesOnWhenAScriptWithStateTurnsSlow(t *testing.T) {
	t.Parallel()
	const fast = 20_000
	for _, command := range pickyStateCommands {
		f, wanted := pickyStateFolder(t, command, fast+5000, 10, 3, func(n int) string { return map[bool]string{true: "slow"}[n >= fast] })
		for _, slow := range []int{3, 6} {
			run := f.startQuietly("--data-dir", f.path("data"))
			eventually(t, func() error {
				if got := len(linesIn(f.path("out.jsonl"))); got < fast+slow {
					return fmt.Errorf("%s: %d lines were written", command, got)
				}
				return nil
			})
			check(t, run.Process.Kill())
			_ = run.Wait()
			checkHistories(t, f, wanted)
		}
	}
}
