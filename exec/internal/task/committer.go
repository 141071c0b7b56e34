package task

import (
	"fmt"
	"time"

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

// Roller is a sink that writes the output of many transactions at once.
type Roller interface {
	// Gathered returns all that Process has gathered since the last call, or nothing. First means that a new roll begins with it.
	Gathered(first bool) []byte
	// Due reports whether the roll, which is that old, is to end with what Gathered has just returned.
	Due(age time.Duration) bool
	// Roll writes committed output of one Run and Part, oldest first. It has a goroutine of its own, and is called until it returns nil.
	// After a failure it may be given that output again with more, even in two processes at once.
	// So it stores the last Number for the Run and Part, atomically with the data, and skips what is not above the stored one.
	Roll(outputs []Prepared) error
}

// Prepared is what a task gathered in one transaction.
type Prepared struct {
	Transaction
	Data []byte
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
