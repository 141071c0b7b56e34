package local

import (
	"context"
	"math/rand/v2"

	"github.com/gale/gale/consensus/fsm"
	"github.com/gale/gale/exec/control"
)

// Write commits a component's changes to storage.
func (n *node) Write(ctx context.Context, kept fsm.Kept, _ fsm.Author, changes map[int]control.Entries) error {
	n.committing.Lock()
	defer n.committing.Unlock()
	if err := ctx.Err(); err != nil { // its task may have written again
		return err
	}
	attempt, ledger := n.writeAttempt, n.records.current().Ledger
	if attempt == 0 {
		attempt = rand.Uint64()>>12 | 1
	}
	n.writeAttempt = 0 // so that what a failure leaves staged never counts
	receipt, err := n.Stage(ctx, nil, kept, control.Stage{Attempt: attempt, Number: ledger.Number + 1, Changes: changes})
	if err == nil {
		err = n.settle(ledger.NextWrite(attempt, receipt))
	}
	if err == nil {
		n.writeAttempt = attempt
	}
	return err
}
