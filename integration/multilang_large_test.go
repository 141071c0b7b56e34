package integration

import (
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"
)

const oneKeyTopology = `name: large
spouts: [{id: lines, type: file, with: {paths: [%q], follow: %t}}]
bolts:
  - {id: script, command: [sh, -c, "tee to.log | %s | tee from.log"], state: true, outputs: [result]}
  - {id: out, type: file, with: {path: %q}}
streams: [{from: lines, to: script}, {from: script, to: out}]
`

func oneKeyFolder(t *testing.T, command string, follow bool) localFolder {
	f := scriptFolder(t, "")
	writeFile(t, f.file, fmt.Sprintf(oneKeyTopology, f.path("in.txt"), follow, command, f.path("out.jsonl")))
	writeFile(t, f.path("in.txt"), "")
	return f
}

func TestAScriptsLargeStateCostsWhatItTouches(t *testing.T) {
	t.Parallel()
	const size = 5000
	const sum = size * (size - 1) / 2
	for _, command := range []string{"python3 hoard.py", "node hoard.js"} {
		f := oneKeyFolder(t, command, false)
		run := func(lines string) (piped int64) {
			appendTo(t, f.path("in.txt"), lines)
			f.gale("run", "--data-dir", f.path("data")).ok()
			for _, name := range []string{"to.log", "from.log"} {
				info, err := os.Stat(f.path(name))
				check(t, err)
				piped += info.Size()
			}
			return piped
		}
		if whole, touched := run(fmt.Sprintln("fill", size)), run("touch 70\nfail 70\ntouch 4000\ntouch 70\n"); touched > whole/10 {
			t.Errorf("%s: four lines took %d bytes of the pipes, and the whole state %d", command, touched, whole)
		}
		run("sum 0\n")
		if got, want := linesIn(f.path("out.jsonl")), fmt.Sprintf(`{"result":[%d,%d,%d,%d]}`, sum+3, sum+6, sum+4140-3, size); !slices.Equal(got, []string{want}) {
			t.Errorf("%s gave %s, want %s", command, got, want)
		}
	}
}

func TestLargeValuesOfAScriptsStateActAsPlainOnes(t *testing.T) {
	t.Parallel()
	for _, command := range []string{"python3 twins.py", "node twins.js"} {
		f := oneKeyFolder(t, command, true)
		run := f.startQuietly()
		for n := range 100 {
			appendTo(t, f.path("in.txt"), fmt.Sprintln(n))
			for deadline := time.Now().Add(patience); n%10 == 9 && len(linesIn(f.path("out.jsonl"))) <= n; time.Sleep(10 * time.Millisecond) {
				if time.Now().After(deadline) {
					t.Fatalf("%s: line %d has not committed", command, n)
				}
			}
		}
		check(t, run.Process.Signal(os.Interrupt))
		check(t, run.Wait())
		if at := slices.IndexFunc(linesIn(f.path("out.jsonl")), func(line string) bool { return line != `{"result":true}` }); at >= 0 {
			t.Errorf("%s: the state and its twin differ at line %d", command, at)
		}
	}
}

var keepers = []string{"python3 keeper.py", "node keeper.js"}

func TestAScriptsMapsKeepTheirOrderAndAnUnstorableValueFailsAlone(t *testing.T) {
	t.Parallel()
	for _, command := range keepers {
		f := oneKeyFolder(t, command, false)
		for _, lines := range []string{"fill\n", "rotate\nhalf\nshow\nkey\nshow\nset\nshow\nlong\nshow\n", "show\n"} {
			appendTo(t, f.path("in.txt"), lines)
			f.gale("run", "--data-dir", f.path("data")).ok()
		}
		want := []string{`{"result":"rotate"}`}
		for count := 2; count <= 6; count++ {
			want = append(want, fmt.Sprintf(`{"result":"small large count a z k2998 k2999 7 %d"}`, count))
		}
		if got := linesIn(f.path("out.jsonl")); !slices.Equal(got, want) {
			t.Errorf("%s gave %s, want %s", command, got, want)
		}
		expectText(t, strings.Join(rejectedIn(t, f.path("data")), "\n"), "k7", "has half of a surrogate pair", "key", "et; state holds", "64 bits")
	}
}

func TestALargeValueThatAScriptHasKeptCanBeRead(t *testing.T) {
	t.Parallel()
	for _, command := range keepers {
		f := oneKeyFolder(t, command, true)
		run := f.startQuietly()
		for n, lines := range []string{"fill\nshow\n", "keep\n", "kept\n", "keep\n", "drop\n", "kept\n"} {
			appendTo(t, f.path("in.txt"), lines)
			eventually(t, func() error {
				if len(linesIn(f.path("out.jsonl"))) <= n {
					return fmt.Errorf("%s: %q has not committed", command, lines)
				}
				return nil
			})
		}
		check(t, run.Process.Signal(os.Interrupt))
		check(t, run.Wait())
		if got := linesIn(f.path("out.jsonl")); got[2] != `{"result":"3000 7"}` || got[5] != got[2] {
			t.Errorf("%s gave %s", command, got)
		}
	}
}

func TestGetShowsStateInTheUsersTerms(t *testing.T) {
	t.Parallel()
	n, f := loneNode(t), scriptFolder(t, "")
	writeFile(t, f.path("fill.txt"), "fill 2000\n")
	writeFile(t, f.path("in.txt"), `{"at": "2026-03-01T10:00:30Z", "shop": "a", "cents": 5}
{"at": "2026-03-01T10:01:30Z", "shop": "a", "cents": 7}
{"at": "2026-03-01T10:05:00Z", "shop": "a", "cents": 1}
`)
	const clock, sums = "time: at, lag: 1h", `by: [shop], fields: {n: count(), top: "percentile(cents, 100)"}`
	writeFile(t, f.file, fmt.Sprintf(`name: shown
spouts: [{id: lines, type: file, with: {paths: [%q]}}, {id: fill, type: file, with: {paths: [%q]}}]
bolts:
  - {id: script, command: [python3, hoard.py], state: true, outputs: [result]}
  - {id: sales, type: parse, with: {format: json, fields: [at, shop, cents]}}
  - {id: small, type: filter, with: {where: cents < 2}}
  - {id: daily, type: window, with: {size: 1d, timezone: Europe/Berlin, %[3]s, %[4]s}}
  - {id: sliding, type: window, with: {size: 10m, slide: 5m, %[3]s, %[4]s}}
  - {id: visits, type: window, with: {gap: 70s, %[3]s, %[4]s}}
  - {id: totals, type: aggregate, with: {%[4]s}}
  - {id: pairs, type: join, with: {left: sales, key: [shop], size: 1h, %[3]s}}
  - {id: firsts, type: dedupe, with: {by: [shop], within: 1h, %[3]s}}
streams: [{from: fill, to: script}, {from: lines, to: sales}, {from: sales, to: small}, {from: sales, to: daily}, {from: sales, to: sliding}, {from: sales, to: visits},
  {from: sales, to: totals}, {from: sales, to: pairs}, {from: small, to: pairs}, {from: small, to: firsts}]
`, f.path("in.txt"), f.path("fill.txt"), clock, sums))
	n.gale("submit", f.file).ok()
	row := func(start, end, rest string) string {
		return fmt.Sprintf(`{"start":"2026-03-01T%s:00Z","end":"2026-03-01T%s:00Z","shop":"a",%s}`, start, end, rest)
	}
	const last = `"tuple":{"at":"2026-03-01T10:05:00Z","shop":"a","cents":1,`
	for bolt, want := range map[string]string{
		"daily":   `[{"start":"2026-03-01T00:00:00+01:00","end":"2026-03-02T00:00:00+01:00","shop":"a","n":3,"top":7}]`,
		"sliding": "[" + row("10:00", "10:10", `"n":3,"top":7`) + "," + row("10:05", "10:15", `"n":1,"top":1`) + "]",
		"visits":  `[{"start":"2026-03-01T10:00:30Z","end":"2026-03-01T10:02:40Z","shop":"a","n":2,"top":7},{"start":"2026-03-01T10:05:00Z",`,
		"totals":  `{"shop":"a","n":3,"top":7}`,
		"pairs":   strings.TrimSuffix(row("10:00", "11:00", `"from":"small",`+last), "}"),
		"firsts":  `[{"shop":"a","emitted":false,` + last,
	} {
		eventually(t, func() error {
			if one, all := n.gale("get", "shown", bolt, "a").stdout, n.gale("get", "shown", bolt, "--all").stdout; !strings.Contains(one, want) || !strings.Contains(all, want) {
				return fmt.Errorf("%s shows %s and exports %s, want %s", bolt, one, all, want)
			}
			return nil
		})
	}
	eventually(t, func() error {
		var state struct {
			Name1999 int
			Log      []int
			Deep     struct {
				Users map[string]struct{ Visits int }
			}
		}
		shown := n.gale("get", "shown", "script").stdout
		if json.Unmarshal([]byte(shown), &state) != nil || state.Name1999 != 1999 || len(state.Log) != 2000 || !slices.IsSorted(state.Log) || state.Deep.Users["user77"].Visits != 77 {
			return fmt.Errorf("the script's state is shown as %.200s", shown)
		}
		return nil
	})
}
