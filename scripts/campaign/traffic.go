//go:build linux

package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"
	"time"

	"github.com/gale/gale/scripts/campaign/verdict"
)

// feed offers numbers at a steady rate, by writing how many there are to the file that the spouts read.
type feed struct {
	path    string
	offered atomic.Int64
}

func (f *feed) offer(count int64) error {
	if err := os.WriteFile(f.path+".next", fmt.Append(nil, count), 0o600); err != nil {
		return err
	}
	f.offered.Store(count)
	return os.Rename(f.path+".next", f.path)
}

func (f *feed) start(rate int) (stop func() error) {
	began := time.Now()
	return repeating(func() error { return f.offer(int64(time.Since(began).Seconds() * float64(rate))) })
}

// tail follows a file of events.
type tail struct {
	path    string
	offset  int64
	events  []verdict.Event
	arrived map[int64]bool
	// whole is the first good number that has not arrived.
	whole int64
}

func newTail(dir, name string) *tail {
	return &tail{path: filepath.Join(dir, name), arrived: map[int64]bool{}}
}

func (t *tail) read() error {
	file, err := os.OpenFile(t.path, os.O_RDONLY|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	defer file.Close()
	text, err := io.ReadAll(io.NewSectionReader(file, t.offset, 1<<40))
	for line := range bytes.Lines(text[:bytes.LastIndexByte(text, '\n')+1]) {
		var event verdict.Event
		if json.Unmarshal(line, &event) != nil {
			event.N = -1 // which was never offered
		}
		t.offset, t.events = t.offset+int64(len(line)), append(t.events, event)
		if !event.Resumed {
			t.arrived[event.N] = true
		}
	}
	for ; t.arrived[t.whole] || verdict.IsBad(t.whole); t.whole++ {
		delete(t.arrived, t.whole)
	}
	return err
}

// checkUnchanged returns nil if the file, which nothing writes any more, holds just what was read from it as it grew.
func (t *tail) checkUnchanged() error {
	again := newTail("", t.path)
	info, err := os.Stat(t.path)
	if err = errors.Join(err, again.read()); err != nil {
		return err
	}
	if info.Size() != t.offset || !slices.Equal(again.events, t.events) {
		return fmt.Errorf("changed output: %s was cut, overwritten or left with half a line", t.path)
	}
	return nil
}

// reached returns nil if every good number below count has arrived.
func (t *tail) reached(count int64) error {
	if err := t.read(); err != nil || t.whole >= count {
		return err
	}
	return fmt.Errorf("%s lacks %d, of the %d that were offered", t.path, t.whole, count)
}
