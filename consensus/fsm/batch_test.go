package fsm

import (
	"encoding/json"
	"fmt"
	"testing"

	"github.com/gale/gale/conf"
)

// halfDone refuses after it has written.
type halfDone struct{}

func (halfDone) apply(s *State) error {
	s.putRun(Run{ID: "stray"})
	s.putKept("t0", Kept{Store: "spoilt"})
	return refuse("no")
}

func TestABatchGivesWhatItsCommandsDoOneByOne(t *testing.T) {
	var commands []Command
	for i := range 4 {
		id := fmt.Sprint("r", i)
		spout := conf.Worker{ID: 1, Executors: []conf.Executor{{Component: "s", First: 1, Count: 1}}}
		commands = append(commands,
			Submit{Run: Run{ID: id, Topology: conf.Topology{Name: fmt.Sprint("t", i)}}}, halfDone{},
			Assign{Run: id, Assignment: conf.Assignment{Workers: []conf.Worker{spout}}}, Activate{Run: id},
			SavePositions{Run: id, Worker: 1, Task: 1, Component: "s", Positions: conf.Positions{"p": []byte(id)}})
	}
	show := func(s *State) string {
		text, _ := json.Marshal(s)
		return string(text)
	}
	for size := 1; size <= len(commands); size++ {
		single, batched := NewMachine(), NewMachine()
		for first := 0; first < len(commands); first += size {
			before, batch := batched.State(), batched.Begin()
			was := show(before)
			for i := first; i < min(first+size, len(commands)); i++ {
				_, refuses := commands[i].(halfDone)
				if got, want := batch.Apply(uint64(i+1), commands[i]), single.Apply(uint64(i+1), commands[i]); got != want || (got != nil) != refuses { //nolint:errorlint // refusals are values
					t.Fatalf("%T gave %v, want %v", commands[i], got, want)
				}
			}
			if batch.Publish(); show(before) != was {
				t.Fatalf("a batch of %d changed a published state", size)
			}
			if got, want := show(batched.State()), show(single.State()); got != want {
				t.Fatalf("batches of %d gave\n%s\nwant\n%s", size, got, want)
			}
		}
	}
}
