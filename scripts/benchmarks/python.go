//go:build linux

package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/gale/gale/exec/multilang/venv"
)

const (
	pythonFolder = "scripts/benchmarks/python"
	// fedCopies is the word count's parallelism of split.
	fedCopies = 2
	// fedRate is more lines a second than pystorm can split.
	fedRate   = 50_000
	fedWarmUp = 2
	frameEnd  = "\nend\n"
)

// python returns the interpreter, which is the same for every contestant, and the path of a script.
func (b *bench) python(script string) (interpreter, path string, err error) {
	dir, err := venv.Ensure(b.ctx, b.path("python"), "python3", filepath.Join(pythonFolder, "requirements.txt"), func() {})
	if err == nil {
		path, err = filepath.Abs(filepath.Join(pythonFolder, script))
	}
	return filepath.Join(dir, "bin", "python"), path, err
}

// withScript is a contestant whose split is a Python script.
func withScript(script string, enter func(interpreter, path string) *contestant) *contestant {
	c := enter("python", script)
	c.run = func(b *bench, t *trial) (sample, error) {
		interpreter, path, err := b.python(script)
		if err != nil {
			return sample{}, err
		}
		return enter(interpreter, path).run(b, t)
	}
	return c
}

func galeWithScript(name, script string) *contestant {
	return withScript(script, func(interpreter, path string) *contestant {
		return local(name, wordCountWith("-python", interpreter, "-script", path))
	})
}

func stormWithScript(name, script, config string) *contestant {
	return withScript(script, func(interpreter, path string) *contestant {
		c := storm(name, "wordcount", roomy, config)
		return onJVM(name, c.peer, "wordcount", append(c.settings, "-Dpython="+interpreter, "-Dscript="+path)...)
	})
}

// fedFromFile runs copies of a script with no host: each reads its messages from a file, and writes to another.
func fedFromFile(name, script string) *contestant {
	return withScript(script, func(interpreter, path string) *contestant {
		return &contestant{name: name, run: func(b *bench, t *trial) (s sample, _ error) {
			c, err := b.corpus(usualWords)
			if err == nil {
				err = os.WriteFile(filepath.Join(t.folder, "in"), c.messages(t.folder, fedRate*(fedWarmUp+b.seconds)), 0o600)
			}
			outputs := make([]string, fedCopies)
			for i := 0; i < fedCopies && err == nil; i++ {
				outputs[i] = filepath.Join(t.folder, fmt.Sprint("out-", i))
				_, err = t.start(nil, "sh", "-c", `exec "$0" "$1" <in >"$2"`, interpreter, path, outputs[i])
			}
			if err != nil {
				return s, err
			}
			time.Sleep(fedWarmUp * time.Second)
			warm, began := sizesOf(outputs), time.Now()
			time.Sleep(time.Duration(b.seconds) * time.Second)
			last, took := sizesOf(outputs), time.Since(began)
			for i, output := range outputs {
				if !t.started[i].running() {
					return s, errors.New("the script ended before the round did")
				}
				lines, err := c.linesSplit(output, warm[i], last[i])
				if s.Rate += float64(lines) / took.Seconds(); err != nil {
					return s, err
				}
			}
			return s, nil
		}}
	})
}

func sizesOf(paths []string) []int64 {
	sizes := make([]int64, len(paths))
	for i, path := range paths {
		if info, err := os.Stat(path); err == nil {
			sizes[i] = info.Size()
		}
	}
	return sizes
}

// messages returns what a host would send a bolt: a handshake, and that many lines.
func (c *corpus) messages(pidDir string, lines int) []byte {
	text := fmt.Appendf(nil, `{"conf":{},"pidDir":%q,"context":{"taskid":1,"componentid":"split",`+
		`"source->stream->fields":{"lines":{"default":["text"]}}}}`+frameEnd, pidDir)
	for i := range lines {
		text = fmt.Appendf(text, `{"id":"%d","comp":"lines","stream":"default","task":2,"tuple":[%q]}`+frameEnd,
			i+1, strings.Join(c.lines[i%corpusLines], " "))
	}
	return text
}

// linesSplit checks a script's output, and counts the lines that it acked between two offsets.
func (c *corpus) linesSplit(output string, from, to int64) (measured int64, _ error) {
	text, err := os.ReadFile(output)
	if err != nil {
		return 0, err
	}
	text = text[:max(0, bytes.LastIndex(text[:to], []byte(frameEnd)))]
	var at, total int64
	var words []string
	counts := map[string]int64{}
	for frame := range bytes.SplitSeq(text, []byte(frameEnd)) {
		var m struct {
			Command string
			Tuple   []string
		}
		if err := json.Unmarshal(frame, &m); err != nil {
			return 0, err
		}
		if at, words = at+int64(len(frame)+len(frameEnd)), append(words, m.Tuple...); m.Command != "ack" {
			continue
		}
		for _, word := range words {
			counts[word]++
		}
		if total, words = total+1, words[:0]; at > from {
			measured++
		}
	}
	if measured == 0 || !maps.Equal(counts, c.counts(total)) {
		return 0, fmt.Errorf("a wrong answer after %d lines", total)
	}
	return measured, nil
}
