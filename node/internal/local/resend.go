package local

import (
	"fmt"
	"maps"
	"slices"

	"github.com/gale/gale/exec/rejects"
	"github.com/gale/gale/node/internal/lifecycle"
)

// resending hands out records a chunk at a time, and notes how each ended. It does no I/O.
type resending struct {
	chunk, rest []rejects.Record
	outcomes    map[string]string // by id: "" for done, or why not
	total       int
	// earlier holds the ids of all that was stored before the run, and again counts the selected that were stored anew.
	earlier  map[string]bool
	selected []rejects.Record
	again    int
}

func newResending(selected []rejects.Record, stored map[string]bool) *resending {
	return &resending{rest: selected, outcomes: map[string]string{}, total: len(selected), earlier: stored, selected: selected}
}

func (r *resending) finished() bool { return len(r.outcomes) == r.total }

func (r *resending) note(outcomes map[string]string) { maps.Copy(r.outcomes, outcomes) }

// advance moves to the next chunk if all of this one have ended, and reports whether it did.
func (r *resending) advance() bool {
	if len(r.outcomes) < r.total-len(r.rest) || len(r.chunk)+len(r.rest) == 0 {
		return false
	}
	r.chunk, r.rest = rejects.NextChunk(r.rest)
	return true
}

func (r *resending) summary() rejects.Resent {
	s := rejects.Resent{Total: r.total, Refused: map[string]int{}}
	for _, reason := range r.outcomes {
		s.Note(reason)
	}
	s.NoteRejectedAgain(r.again)
	return s
}

// removeResent rewrites the file once no worker can add to it. A crash before then only means resending again.
func removeResent(dir string, r *resending) error {
	finished := slices.DeleteFunc(slices.Clone(r.selected), func(t rejects.Record) bool {
		reason, ended := r.outcomes[t.ID]
		return !ended || reason != ""
	})
	if len(finished) == 0 {
		return nil
	}
	var since []lifecycle.Fingerprint
	if err := eachRejected(dir, func(t rejects.Record) {
		if !r.earlier[t.ID] {
			since = append(since, lifecycle.Fingerprints(t)...)
		}
	}); err != nil {
		return err
	}
	r.again = len(lifecycle.RejectedAgain(lifecycle.Fingerprints(finished...), since))
	if err := removeRejected(dir, rejects.IDsOf(finished)); err != nil {
		return fmt.Errorf("remove resent tuples from their file, so the next --resend repeats them: %w", err)
	}
	return nil
}
