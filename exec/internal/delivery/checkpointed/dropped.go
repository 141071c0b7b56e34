package checkpointed

import (
	"slices"

	"github.com/gale/gale/exec/internal/state"
)

// dropped holds the keys of the outputs and waiting inputs that are stored for a component which owes nothing.
// They are from before a version that dropped them. The attempt's first transaction deletes them,
// so they are gone by the time that the component can owe again and read what is stored.
type dropped []droppedRecord

type droppedRecord struct {
	kind Record
	rest []byte
}

// findDropped leaves them all to the component's first task.
func findDropped(p *Part) (found dropped) {
	if p.owes() || p.Index() != 0 {
		return nil
	}
	for _, kind := range []Record{outputRecord, retryRecord} {
		p.ReadRecords(kind, func(rest, _ []byte) { found = append(found, droppedRecord{kind, slices.Clone(rest)}) })
	}
	return found
}

func (d *dropped) seal(p *Part, changes *state.Changes) {
	for _, record := range *d {
		p.PutRecord(changes, record.kind, record.rest, nil)
	}
	*d = nil
}
