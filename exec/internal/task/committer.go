package task

import (
	"fmt"

	"github.com/zeebo/xxh3"

	"github.com/gale/gale/exec/rejects"
	"github.com/gale/gale/exec/tuple"
)

// Transaction names one transaction of one task.
type Transaction struct {
	// Run is random, and new whenever numbers could repeat.
	Run string
	// Part is the index of the task among those of its component.
	Part int
	// Number rises from each transaction to the next, though not always by one.
	Number uint64
}

// Refusal is an input that a committer finds it cannot write.
type Refusal struct {
	// Index tells it from the others of its transaction.
	Index int
	Input tuple.Tuple
	Cause error
}

// StoreRefused sets inputs of a committed transaction aside. Doing so twice keeps each once.
func (t *Task) StoreRefused(of Transaction, refusals []Refusal) error {
	var records []rejects.Record
	for _, r := range refusals {
		record := t.RecordOf(r.Input, r.Cause)
		record.ID = fmt.Sprintf("%x", xxh3.HashString128(fmt.Sprint(of, t.Component.ID, r.Index)).Bytes())
		records = append(records, record)
	}
	if err := t.StoreOnce(records); err != nil {
		return err
	}
	for _, r := range refusals {
		if t.Shared().Resent.take(t.Component.ID, r.Input) {
			t.refusedAgain++
		} else {
			t.refusedLater++
		}
	}
	return nil
}
