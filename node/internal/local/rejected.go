package local

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/gale/gale/consensus/durable"
	"github.com/gale/gale/exec/rejects"
)

const (
	// shownRejected is how many rejected tuples a summary holds.
	shownRejected = 5
	// rememberedIDs is how far back, at least, a tuple that a worker sends again is recognised.
	rememberedIDs = 1 << 16
)

// Rejections says what a run set aside.
type Rejections struct {
	Count int
	First []rejects.Record
	// FirstCauses is by component.
	FirstCauses map[string]string
	// File holds them all, one JSON object a line.
	File string
}

// rejectedFile appends rejected tuples to a file in the data folder, or with none to a temporary file.
// It makes the file only when there is something to keep.
type rejectedFile struct {
	dir string

	mu            sync.Mutex
	file          *os.File
	recent, older map[string]bool
	stored        Rejections
}

func (r *rejectedFile) store(tuples []rejects.Record) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	tuples = slices.DeleteFunc(slices.Clone(tuples), func(t rejects.Record) bool { return r.recent[t.ID] || r.older[t.ID] })
	if len(tuples) == 0 {
		return nil
	}
	var lines bytes.Buffer
	encoder := json.NewEncoder(&lines)
	encoder.SetEscapeHTML(false)
	for _, t := range tuples {
		if err := encoder.Encode(t); err != nil {
			return err
		}
	}
	if err := r.append(lines.Bytes()); err != nil {
		return fmt.Errorf("keep rejected tuples: %w", err)
	}
	if r.recent == nil || len(r.recent) > rememberedIDs {
		r.recent, r.older = map[string]bool{}, r.recent
	}
	for _, t := range tuples {
		r.recent[t.ID] = true
		if _, known := r.stored.FirstCauses[t.Component]; !known {
			causes := map[string]string{t.Component: t.Cause} // a summary may have the old map
			maps.Copy(causes, r.stored.FirstCauses)
			r.stored.FirstCauses = causes
		}
	}
	r.stored.Count += len(tuples)
	r.stored.First = append(r.stored.First, tuples[:min(len(tuples), shownRejected-len(r.stored.First))]...)
	return nil
}

func (r *rejectedFile) append(lines []byte) error {
	if r.file == nil {
		if err := r.open(); err != nil {
			return err
		}
	}
	info, err := r.file.Stat()
	if err != nil {
		return err
	}
	// A crash or a full disk can leave half a line, which must not spoil the next.
	last := []byte{'\n'}
	if info.Size() > 0 {
		if _, err := r.file.ReadAt(last, info.Size()-1); err != nil {
			return err
		}
	}
	if last[0] != '\n' {
		lines = slices.Concat([]byte{'\n'}, lines)
	}
	_, err = r.file.WriteAt(lines, info.Size())
	return errors.Join(err, r.file.Sync())
}

func (r *rejectedFile) open() (err error) {
	if r.dir == "" {
		r.file, err = os.CreateTemp("", "gale-rejected-*.jsonl")
	} else {
		r.file, err = os.OpenFile(filepath.Join(r.dir, rejectedName), os.O_RDWR|os.O_CREATE, 0o600)
	}
	if err != nil {
		return err
	}
	r.stored.File = r.file.Name()
	return durable.Sync(filepath.Dir(r.stored.File))
}

func (r *rejectedFile) summary() Rejections {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.stored
}

func (r *rejectedFile) close() {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.file != nil {
		_ = r.file.Close() // every write was synced
	}
}
