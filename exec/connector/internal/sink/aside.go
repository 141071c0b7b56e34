package sink

import (
	"context"

	"github.com/gale/gale/exec/topology"
)

// mostAhead bundles may be prepared and not yet written before input waits for a write that is under way.
const mostAhead = 2

// aside is a round on a goroutine of its own, so that a Bulky writer's task gathers the next transaction meanwhile.
// The goroutine owns the bolt's progress until it has answered on ended.
type aside struct {
	cancel context.CancelFunc
	ended  chan error
	// errands are what only the task's goroutine may do.
	errands chan func()
}

func (b *bolt) startAside() {
	ctx, cancel := context.WithCancel(b.task.Context())
	a := &aside{cancel: cancel, ended: make(chan error, 1), errands: make(chan func(), 1)}
	b.aside = a
	refuse := func(txn topology.Transaction, refusals ...topology.Refusal) error {
		stored := make(chan error, 1)
		if ctx.Err() != nil { // the last errand may not have been taken
			return ctx.Err()
		}
		a.errands <- func() { stored <- b.task.Refuse(txn, refusals...) }
		b.task.Wake()
		select {
		case err := <-stored:
			return err
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	go func() {
		defer b.task.Wake()
		defer cancel()
		a.ended <- guarded(func() error { return b.round(ctx, refuse) })
	}()
}

// awaitAside returns how the round ended, or topology.ErrUnderWay if it has not and need not be waited for.
func (b *bolt) awaitAside() error {
	for a := b.aside; b.ahead > mostAhead || len(a.ended)+len(a.errands) > 0; {
		select {
		case errand := <-a.errands:
			errand()
		case err := <-a.ended:
			b.aside = nil
			return err
		}
	}
	return topology.ErrUnderWay
}

func (b *bolt) Close() error {
	if a := b.aside; a != nil {
		a.cancel()
		<-a.ended //nolint:errcheck // whoever takes the output over writes what is left
	}
	return b.Writer.Close()
}
