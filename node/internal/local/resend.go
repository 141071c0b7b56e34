package local

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/consensus/durable"
)

// resending hands out records a chunk at a time, and notes how each ended. It does no I/O.
type resending struct {
	chunk, rest []conf.Rejected
	outcomes    map[string]string // by id: "" for done, or why not
	total       int
}

// newResending reads the lines of a rejected file. It passes over those that a crash has cut short.
func newResending(file []byte) *resending {
	r, seen := &resending{outcomes: map[string]string{}}, map[string]bool{}
	for line := range bytes.Lines(file) {
		if record, ok := recordOf(line); ok && !seen[record.ID] {
			record.Tuple = nil // workers need only Encoded
			r.rest, seen[record.ID] = append(r.rest, record), true
		}
	}
	r.total = len(r.rest)
	return r
}

func recordOf(line []byte) (record conf.Rejected, ok bool) {
	ok = json.Unmarshal(line, &record) == nil
	return record, ok && record.ID != ""
}

func (r *resending) finished() bool { return len(r.outcomes) == r.total }

func (r *resending) note(outcomes map[string]string) { maps.Copy(r.outcomes, outcomes) }

// advance moves to the next chunk if all of this one have ended, and reports whether it did.
func (r *resending) advance() bool {
	if len(r.outcomes) < r.total-len(r.rest) || len(r.chunk)+len(r.rest) == 0 {
		return false
	}
	r.chunk, r.rest = conf.NextChunk(r.rest)
	return true
}

func (r *resending) summary() conf.Resent {
	s := conf.Resent{Total: r.total, Refused: map[string]int{}}
	for _, reason := range r.outcomes {
		s.Note(reason)
	}
	return s
}

// without returns a rejected file's lines, less the records that are done.
func (r *resending) without(file []byte) []byte {
	return bytes.Join(slices.DeleteFunc(slices.Collect(bytes.Lines(file)), func(line []byte) bool {
		record, ok := recordOf(line)
		reason, ended := r.outcomes[record.ID]
		return ok && ended && reason == ""
	}), nil)
}

func readRejected(dir string) ([]byte, error) {
	file, err := os.ReadFile(filepath.Join(dir, rejectedName))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("read the tuples to resend: %w", err)
	}
	return file, nil
}

// removeResent rewrites the file once no worker can add to it. A crash before then only means resending again.
func removeResent(dir string, r *resending) error {
	if r.summary().Done == 0 {
		return nil
	}
	file, err := readRejected(dir)
	if err != nil {
		return err
	}
	if err := durable.WriteFile(filepath.Join(dir, rejectedName), r.without(file)); err != nil {
		return fmt.Errorf("remove resent tuples from their file, so the next --resend repeats them: %w", err)
	}
	return nil
}
