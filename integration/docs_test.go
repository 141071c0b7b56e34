package integration

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// manual returns the text of each page, by path.
func manual(t *testing.T) map[string]string {
	paths, err := filepath.Glob("../docs/*.md")
	check(t, err)
	pages := map[string]string{}
	for _, path := range append(paths, "../README.md", "../CHANGELOG.md") {
		text, err := os.ReadFile(path)
		check(t, err)
		pages[path] = string(text)
	}
	return pages
}

func TestEveryLinkInTheManualLeadsSomewhere(t *testing.T) {
	t.Parallel()
	pages := manual(t)
	code := regexp.MustCompile("(?s)```.*?```|`[^`]*`")
	link, heading, dropped := regexp.MustCompile(`\]\(([\w./-]*)(?:#([\w-]+))?\)`), regexp.MustCompile(`(?m)^#+ (.*)$`), regexp.MustCompile(`[^\w -]`)
	for path, text := range pages {
		for _, found := range link.FindAllStringSubmatch(code.ReplaceAllString(text, ""), -1) {
			target := path
			if found[1] != "" {
				target = filepath.Join(filepath.Dir(path), found[1])
			}
			anchors := []string{""}
			for _, h := range heading.FindAllStringSubmatch(pages[target], -1) {
				anchors = append(anchors, strings.ReplaceAll(dropped.ReplaceAllString(strings.ToLower(h[1]), ""), " ", "-"))
			}
			if _, err := os.Stat(target); err != nil || !slices.Contains(anchors, found[2]) {
				t.Errorf("%s: %s leads nowhere", path, found[0])
			}
		}
	}
}

func TestEveryCommandInTheManualExists(t *testing.T) {
	t.Parallel()
	mention, flag := regexp.MustCompile("(?m)(?:`|^ *)gale ([a-z]+)([^`#|\n]*)"), regexp.MustCompile(` (--[a-z-]+)`)
	flagsOf := map[string][]string{"help": nil}
	for command := range strings.FieldsSeq(runGale(t, nil, "__complete", "").ok()) {
		flagsOf[command] = strings.Fields(runGale(t, nil, "__complete", command, "--").ok())
	}
	for path, text := range manual(t) {
		for _, found := range mention.FindAllStringSubmatch(text, -1) {
			flags, known := flagsOf[found[1]]
			if !known && found[0][0] == '`' { // a line of prose may begin with the word too
				t.Errorf("%s: there is no command in %q", path, found[0])
			}
			for _, used := range flag.FindAllStringSubmatch(found[2], -1) {
				if known && used[1] != "--help" && !slices.Contains(flags, used[1]) {
					t.Errorf("%s: there is no %s in %q", path, used[1], found[0])
				}
			}
		}
	}
}

func TestEveryWholeTopologyInTheManualWorks(t *testing.T) {
	t.Parallel()
	n, files := loneNode(t), map[string]string{}
	for _, text := range manual(t) {
		for _, found := range regexp.MustCompile("(?s)```yaml\n(name: (\\S+)\n.*?)```").FindAllStringSubmatch(text, -1) {
			files[found[2]] = writeFile(t, filepath.Join(t.TempDir(), "t.yaml"), found[1])
			runGale(t, []string{"HOME=" + t.TempDir()}, "check", files[found[2]]).ok()
		}
	}
	for _, name := range []string{"shout", "countdown", "clicks"} {
		n.gale("submit", files[name]).ok()
	}
	n.gale("call", "shout", "hello").ok("HELLO\n")
	n.gale("call", "countdown", "5").ok("0\n")
	_, err := n.client(n.gale("token").ok()).Ingest(t.Context(), "clicks", "in", strings.NewReader(`{"id":1,"page":"/"}`))
	check(t, err)
	awaitAcked(n, "clicks", "store", 1)

	env := []string{inPath(filepath.Dir(galeBinary(t))), "zones=" + files["zones"]}
	expectText(t, shell(t, t.TempDir(), env, `echo a >hosts.log; printf 'host,zone\na,north\n' >zones.csv; gale run "$zones"`), `"zone":"north"`)
}

func TestTheTopPicturesExample(t *testing.T) {
	t.Parallel()
	expectText(t, shell(t, "..", []string{inPath(filepath.Dir(galeBinary(t)))}, "gale run examples/top-pictures/topology.yaml"),
		`{"rank":1,"start":"2026-03-14T09:07:00Z","end":"2026-03-14T09:12:00Z","picture":"tram.jpg","retweets":10,"users":7}`)
}

func TestTheFunctionsThatContributorsAreShownExist(t *testing.T) {
	t.Parallel()
	rows := regexp.MustCompile("(?m)^\\| `(\\S+\\.go)` \\| ([^|]+) \\|").FindAllStringSubmatch(manual(t)["../docs/contributing.md"], -1)
	if len(rows) == 0 {
		t.Fatal("the page names no functions")
	}
	for _, row := range rows {
		source, err := os.ReadFile(filepath.Join("..", row[1]))
		check(t, err)
		for _, name := range regexp.MustCompile(`\w+`).FindAllString(row[2], -1) {
			if !regexp.MustCompile(`(?m)^func (\(.*?\) )?` + name + `\(`).Match(source) {
				t.Errorf("%s has no function %s", row[1], name)
			}
		}
	}
}
