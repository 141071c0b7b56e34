package integration

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"
)

// output is the folder that a test topology writes to.
type output struct {
	t   *testing.T
	dir string
}

// submitTest submits one of testTopologies through a node.
func submitTest(n *node, topology string, args ...string) (output, result) {
	n.t.Helper()
	// Beside the node's folder, so that it is removed only after the node's workers have ended.
	dir, err := os.MkdirTemp(filepath.Dir(n.dir), "out")
	check(n.t, err)
	args = append([]string{"submit", testTopologies(n.t), "-c", "out=" + dir}, args...)
	return output{n.t, dir}, n.gale(append(args, "--", topology)...)
}

// lines returns the whole lines that all tasks have written so far.
func (o output) lines() (lines []string) {
	files, _ := filepath.Glob(filepath.Join(o.dir, "[0-9]*"))
	for _, file := range files {
		content, err := os.ReadFile(file)
		check(o.t, err)
		all := strings.Split(string(content), "\n")
		lines = append(lines, all[:len(all)-1]...)
	}
	return lines
}

// numbers returns how often each number has arrived, and the highest.
func (o output) numbers() (seen map[int]int, highest int) {
	seen = map[int]int{}
	for _, line := range o.lines() {
		n, err := strconv.Atoi(line)
		check(o.t, err)
		seen[n]++
		highest = max(highest, n)
	}
	return seen, highest
}

// awaitFlow waits until every number so far has arrived, and 150 more. A lost number never does.
func (o output) awaitFlow() {
	o.t.Helper()
	_, highest := o.numbers()
	eventually(o.t, func() error {
		seen, _ := o.numbers()
		for n := range highest + 150 {
			if seen[n] == 0 {
				return fmt.Errorf("%d has not arrived, though %d numbers have", n, len(seen))
			}
		}
		return nil
	})
}

// swap replaces a topology with one of testTopologies that writes to the same folder.
func (o output) swap(n *node, name, topology string, args ...string) result {
	n.t.Helper()
	args = append([]string{"swap", name, testTopologies(n.t), "-c", "out=" + o.dir}, args...)
	return n.gale(append(args, "--", topology)...)
}

func (o output) awaitLines(count int) {
	o.t.Helper()
	eventually(o.t, func() error {
		if got := len(o.lines()); got < count {
			return fmt.Errorf("%d lines have arrived, want %d", got, count)
		}
		return nil
	})
}

func (o output) expectNoRepeats() {
	o.t.Helper()
	seen, _ := o.numbers()
	for number, times := range seen {
		if times > 1 {
			o.t.Fatalf("%d arrived %d times", number, times)
		}
	}
}

// watchPauses returns a function that ends the watch, and gives the longest time in which nothing arrived.
func (o output) watchPauses() func() time.Duration {
	ctx, cancel := context.WithCancel(o.t.Context())
	result := make(chan time.Duration, 1)
	go func() {
		var longest time.Duration
		var size int64
		for grew := time.Now(); ctx.Err() == nil; time.Sleep(5 * time.Millisecond) {
			if now := o.size(); now != size {
				size, longest, grew = now, max(longest, time.Since(grew)), time.Now()
			}
		}
		result <- longest
	}()
	return func() time.Duration {
		cancel()
		return <-result
	}
}

func (o output) size() (total int64) {
	entries, _ := os.ReadDir(o.dir)
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil {
			total += info.Size()
		}
	}
	return total
}

// awaitStored waits until one field of the rows that a file bolt has written, joined in their order, is want.
func awaitStored(t *testing.T, path, field, want string) {
	t.Helper()
	eventually(t, func() error {
		text, _ := os.ReadFile(path) // there is none at first
		var got []string
		for line := range strings.Lines(string(text)) {
			var row map[string]any
			if err := json.Unmarshal([]byte(line), &row); err != nil {
				return err
			}
			got = append(got, row[field].(string))
		}
		if strings.Join(got, "") != want {
			return fmt.Errorf("it stored %v, want %s", got, want)
		}
		return nil
	})
}
