package lifecycle

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/gale/gale/consensus/fsm"
	"github.com/gale/gale/exec/rejects"
	"github.com/gale/gale/exec/stats"
	"github.com/gale/gale/node/api"
)

const (
	// resendTimeout is how long a resend goes on while no tuple finishes, unless the request says otherwise.
	resendTimeout = time.Minute
	resendPoll    = 50 * time.Millisecond
	// applyLag is a number of transactions, well above how many can be open while a bolt has yet to apply an earlier one.
	applyLag = 8
)

// Resend gives stored tuples to their bolts again.
// It removes a tuple only after its worker has reported it done, so a failure at any point can only repeat some.
func (m *Manager) Resend(ctx context.Context, name string, options api.ResendOptions) (out api.Resent, err error) {
	_, run, err := m.Running(ctx, name)
	if err != nil {
		return out, err
	}
	timeout, err := waitOf(options.WaitSecs, resendTimeout)
	if err != nil {
		return out, err
	}
	if run.Phase != fsm.Active {
		return out, failure(Conflict, "topology %q is %s, so nothing can be resent now", run.Topology.Name, run.Phase)
	}
	kept, before, warnings, err := m.listRejected(ctx, name)
	if err != nil {
		return out, err
	}
	selected, err := m.selectRejected(ctx, kept, before, options.Selection)
	if err != nil {
		return out, err
	}
	if out.Total, out.Warnings = len(selected), warnings; len(selected) == 0 {
		return out, nil
	}
	// A bolt that waits for room in the store takes no input, and neither would one that rejects a tuple again.
	if err := m.Rejected.RaiseLimit(ctx, kept); err != nil {
		out.Warnings = append(out.Warnings, fmt.Sprintf("a full store may hold up the resend: %v", err))
	}
	cleanUp := context.WithoutCancel(ctx)
	defer func() {
		if err := m.Rejected.LowerLimit(cleanUp, kept); err != nil {
			out.Warnings = append(out.Warnings, fmt.Sprintf("the store may grow past its limit until the next resend: %v", err))
		}
	}()
	defer m.announceResend(ctx, run)()
	bolts := map[string]bool{}
	for _, t := range selected {
		bolts[t.Component] = true
	}
	// What was rejected earlier, and is stored only now, must not be taken for a tuple that was rejected again.
	if waited, err := m.awaitStored(ctx, name, bolts, timeout); err != nil {
		out.Unfinished = err.Error()
		return out, nil
	} else if waited {
		if _, before, _, err = m.listRejected(ctx, name); err != nil {
			return out, err
		}
		if selected, err = m.selectRejected(ctx, kept, before, options.Selection); err != nil {
			return out, err
		}
		out.Total = len(selected)
	}
	finished, err := m.resendAll(ctx, run.ID, kept, selected, timeout, &out.Resent)
	if err != nil {
		out.Unfinished = err.Error()
	}
	if len(finished) == 0 {
		return out, nil
	}
	clear(bolts)
	for _, f := range finished {
		bolts[f.bolt] = true
	}
	if _, err := m.awaitStored(ctx, name, bolts, timeout); err != nil {
		out.Warnings = append(out.Warnings, fmt.Sprintf("some that are counted as through may yet be rejected again: %v", err))
	}
	since, err := m.storedSince(ctx, name, before, bolts)
	if err != nil {
		out.Warnings = append(out.Warnings, fmt.Sprintf("some that are counted as through may have been rejected again: %v", err))
	}
	again := RejectedAgain(finished, since)
	out.NoteRejectedAgain(len(again))
	if err := m.Rejected.NoteRejectedAgain(cleanUp, kept, again); err != nil {
		out.Warnings = append(out.Warnings, fmt.Sprintf("a rewind may store twice those that were rejected again: %v", err))
	}
	return out, nil
}

// storedSince returns what some bolts have rejected since a listing, as far as it can be read.
func (m *Manager) storedSince(ctx context.Context, name string, before []rejects.Summary, bolts map[string]bool) (since []Fingerprint, err error) {
	known := map[string]bool{}
	for _, t := range before {
		known[t.ID] = true
	}
	kept, after, _, err := m.listRejected(ctx, name) // its warnings are those of the first listing
	after = slices.DeleteFunc(after, func(t rejects.Summary) bool { return known[t.ID] || !bolts[t.Component] })
	for page, unread := range m.Rejected.Read(ctx, kept.Rejections(), after) {
		since, err = append(since, Fingerprints(page...)...), cmp.Or(err, unread)
	}
	return since, err
}

// resendAll sends tuples a chunk at a time, notes their outcomes, and returns those that it has removed from the store.
// Tuples that cannot be read do not hold up the others.
func (m *Manager) resendAll(ctx context.Context, run string, kept fsm.Kept, selected []rejects.Summary, timeout time.Duration, counts *rejects.Resent) (finished []Fingerprint, unread error) {
	read := 0
	for page, err := range m.Rejected.Read(ctx, kept.Rejections(), selected) {
		read, unread = read+len(page), cmp.Or(unread, err)
		for i := range page {
			page[i].Tuple = nil // workers need only Encoded
		}
		for chunk, rest := rejects.NextChunk(page); len(chunk) > 0; chunk, rest = rejects.NextChunk(rest) {
			outcomes, err := m.resendChunk(ctx, run, chunk, timeout)
			var ids []string
			for _, t := range chunk {
				outcome, ended := outcomes[t.ID]
				if ended {
					counts.Note(outcome)
				}
				if ended && outcome == "" {
					finished, ids = append(finished, Fingerprints(t)...), append(ids, t.ID)
				}
			}
			if err := errors.Join(err, m.Rejected.NoteResent(context.WithoutCancel(ctx), kept, ids)); err != nil {
				return finished, err
			}
		}
	}
	if unread == nil {
		counts.Total = read // another command has removed the rest
	}
	return finished, unread
}

// awaitStored waits until some bolts have stored what they have rejected so far. In transactions that happens
// only after the commit. A busy bolt always owes something, so it is given applyLag more transactions.
func (m *Manager) awaitStored(ctx context.Context, name string, bolts map[string]bool, timeout time.Duration) (waited bool, _ error) {
	owes := func(s *fsm.State) bool {
		return slices.ContainsFunc(s.Kept[name].Ledger.Owing, func(id string) bool { return bolts[id] })
	}
	first, err := m.Log.Sync(ctx)
	if err != nil || !owes(first) {
		return false, err
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	if _, err := m.Log.Await(ctx, func(s *fsm.State) bool {
		return !owes(s) || s.Kept[name].Ledger.Number >= first.Kept[name].Ledger.Number+applyLag
	}); err != nil {
		return true, fmt.Errorf("their bolts have not written their committed output after %s; `gale status %s` shows what they wait for", timeout, name)
	}
	return true, nil
}

// announceResend keeps an empty lease open until end, so that no window closes between two chunks.
// Every live node has it, so a task that moves finds it there.
func (m *Manager) announceResend(ctx context.Context, run fsm.Run) (end func()) {
	return m.holdLeases(ctx, run.ID, nil, m.Alive)
}

// holdLeases keeps a lease open at each of some nodes until end. It follows them as they change, and opens again one that is cut.
func (m *Manager) holdLeases(ctx context.Context, run string, tuples []rejects.Record, nodes func() []string) (end func()) {
	var calls sync.WaitGroup
	var leased sync.Map
	ctx, withdraw := context.WithCancel(ctx)
	calls.Go(func() {
		for ctx.Err() == nil {
			for _, node := range nodes() {
				if _, open := leased.LoadOrStore(node, true); !open {
					calls.Go(func() {
						m.LeaseResend(ctx, node, run, tuples)
						leased.Delete(node)
					})
				}
			}
			select {
			case <-ctx.Done():
			case <-time.After(resendPoll):
			}
		}
	})
	return func() {
		withdraw()
		calls.Wait()
	}
}

// resendChunk holds a lease on a chunk at each node of the run, wherever its tasks move, and returns the outcomes by id.
func (m *Manager) resendChunk(ctx context.Context, id string, chunk []rejects.Record, timeout time.Duration) (map[string]string, error) {
	defer m.holdLeases(ctx, id, chunk, func() []string { return m.Log.State().Runs[id].Assignment.Nodes() })()
	outcomes := map[string]string{}
	for progressed := time.Now(); len(outcomes) < len(chunk); {
		run := m.Log.State().Runs[id]
		switch {
		case run.Phase != fsm.Active:
			return outcomes, errors.New("the topology was killed or replaced meanwhile")
		case time.Since(progressed) > timeout:
			return outcomes, fmt.Errorf("none finished for %s; `gale status %s` shows what their bolts wait for or fail on", timeout, run.Topology.Name)
		}
		select {
		case <-ctx.Done():
			return outcomes, ctx.Err()
		case <-time.After(resendPoll):
		}
		before := len(outcomes)
		if noteOutcomes(outcomes, chunk, run, m.GatherOf(ctx, run)); len(outcomes) > before {
			progressed = time.Now()
		}
	}
	return outcomes, nil
}

func noteOutcomes(outcomes map[string]string, chunk []rejects.Record, run fsm.Run, figures stats.Figures) {
	for _, w := range run.Assignment.Workers {
		f := figures.Of(run.ID, w)
		if f == nil || f.Report == nil {
			continue
		}
		for _, tuple := range chunk {
			if outcome, ended := f.Report.Resent[tuple.ID]; ended {
				outcomes[tuple.ID] = outcome
			}
		}
	}
}
