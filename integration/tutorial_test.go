package integration

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"
)

func TestTheTutorial(t *testing.T) {
	t.Parallel()
	// The page's three nodes get free ports. They are started by the page, and these only end their workers.
	nodes := []*node{newNode(t), newNode(t), newNode(t)}
	root := filepath.Dir(nodes[0].dir)
	for i, n := range nodes {
		n.dir = filepath.Join(root, fmt.Sprint("node", i+1))
	}
	page := regexp.MustCompile(`\b77[012]\d\b`).ReplaceAllStringFunc(manual(t)["../docs/tutorial.md"], func(port string) string {
		return strconv.Itoa(nodes[port[2]-'0'].port + int(port[3]-'0'))
	})
	if _, err := exec.LookPath("sqlite3"); err != nil {
		if _, err := exec.LookPath("python3"); err != nil {
			lacks(t, "sqlite3 or python3")
		}
		page = sqliteInPython + page
	}
	followPage(t, root, page)
}

// sqliteInPython stands in for SQLite's client on a machine that has none.
const sqliteInPython = "```sh\n" + `sqlite3() {
	python3 -c 'import sqlite3, sys; [print(*row, sep="|") for row in sqlite3.connect(sys.argv[1]).execute(sys.argv[2])]' "$@"
}` + "\n```\n"

func TestTheGuides(t *testing.T) {
	t.Parallel()
	for _, guide := range strings.Split(manual(t)["../docs/guides.md"], "\n## ")[1:] {
		title, _, _ := strings.Cut(guide, "\n")
		t.Run(title, func(t *testing.T) {
			if _, err := exec.LookPath("python3"); err != nil && strings.Contains(guide, "python3") {
				lacks(t, "python3")
			}
			followPage(t, t.TempDir(), guide)
		})
	}
}

var (
	codeBlock = regexp.MustCompile("(?s)(?: as `([^`]+)`:\n\n)?```(\\w+)\n(.*?)```")
	// onlyReads matches the commands that a reader would repeat until the cluster has caught up.
	onlyReads = regexp.MustCompile(`^(gale nodes|sqlite3)\b`)
)

// followPage does what a page tells its reader to. It types each sh block, and saves each block that follows "as `FILE`:".
// A text block has lines that the sh block before it must print.
func followPage(t *testing.T, dir, page string) {
	term, blocks := openTerminal(t, dir), codeBlock.FindAllStringSubmatch(page, -1)
	for i := 0; i < len(blocks); i++ {
		file, language, body := blocks[i][1], blocks[i][2], blocks[i][3]
		if file != "" {
			writeFile(t, filepath.Join(dir, file), body)
			continue
		} else if language != "sh" {
			t.Fatalf("nothing runs this block:\n%s", body)
		}
		var want string
		if i+1 < len(blocks) && blocks[i+1][2] == "text" {
			i++
			want = blocks[i][3]
		}
		last := body[strings.LastIndex(strings.TrimSpace(body), "\n")+1:]
		if onlyReads.MatchString(last) {
			check(t, term.run(strings.TrimSuffix(body, last), ""))
			eventually(t, func() error { return term.run(last, want) })
		} else {
			check(t, term.run(body, want))
		}
	}
}

// terminal is one bash, so that variables and background jobs last from block to block.
type terminal struct {
	t        *testing.T
	scratch  string
	input    io.Writer
	statuses *os.File
}

func openTerminal(t *testing.T, dir string) *terminal {
	scratch := t.TempDir()
	bash := exec.Command("bash")
	bash.Dir, bash.SysProcAttr = dir, &syscall.SysProcAttr{Setpgid: true}
	bash.Env = galeCommand(t.Context(), t, []string{inPath(filepath.Dir(galeBinary(t))), "PWD=" + dir}).Env
	input, err := bash.StdinPipe()
	check(t, err)
	statuses, output, err := os.Pipe()
	check(t, err)
	defer output.Close()
	bash.Stdout = output
	check(t, bash.Start())
	t.Cleanup(func() {
		check(t, syscall.Kill(-bash.Process.Pid, syscall.SIGKILL))
		_ = bash.Wait() // it was killed
		statuses.Close()
	})
	return &terminal{t: t, scratch: scratch, input: input, statuses: statuses}
}

// run requires that every command succeeds, and that the output has each line of want but "…".
func (term *terminal) run(commands, want string) error {
	t, log := term.t, filepath.Join(term.scratch, "output")
	script := writeFile(t, filepath.Join(term.scratch, "block"), "trap 'status=failed' ERR\n"+commands)
	_, err := fmt.Fprintf(term.input, "status=ok; source %q </dev/null >%q 2>&1; echo $status\n", script, log)
	check(t, err)
	check(t, term.statuses.SetReadDeadline(time.Now().Add(patience)))
	status, err := bufio.NewReader(term.statuses).ReadString('\n')
	output, _ := os.ReadFile(log)
	missing := slices.DeleteFunc(strings.Split(want, "\n"), func(line string) bool { return line == "…" || strings.Contains(string(output), line) })
	if err != nil {
		return fmt.Errorf("%sdid not end: %w\n%s", commands, err, output)
	} else if status != "ok\n" || len(missing) > 0 {
		return fmt.Errorf("%s%slacks %q in:\n%s", commands, status, missing, output)
	}
	return nil
}
