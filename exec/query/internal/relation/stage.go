package relation

import (
	"fmt"
	"iter"
	"strings"
	"time"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/topology"
	"github.com/gale/gale/exec/tuple"
)

type (
	// Bolt is an operator that has been added.
	Bolt = topology.Component[topology.Tuple, topology.Tuple]
	out  = topology.Out[topology.Tuple]
)

// Stage is what every operator is given. Its input has the columns In, of which the first are the fields of Key.
type Stage struct {
	Topology    *topology.Topology
	ID          string
	Parallelism int
	In          []*Column
	Key         []string
	Then        Calc
}

func (s *Stage) keys() []*Column { return s.In[:len(s.Key)] }

// add adds an operator with state. Its first state has the meaning.
func add[B topology.Bolt[topology.Tuple, topology.Tuple]](s *Stage, factory func() B, revises conf.Revising, meaning string, states ...topology.State) *Bolt {
	topology.Meaning(states[0], "query", meaning)
	return topology.AddBolt(s.Topology, s.ID, s.Parallelism, factory).Outputs(s.Then.Fields...).Key(s.Key...).
		Keeps(topology.Uncopied(states...)...).Stateless().TakesRevisions().Revises(revises)
}

// afterInput is the time of a timer that is long past, and so fires at the end of the transaction.
var afterInput = time.Unix(0, 0)

// dueAfterInput sets that timer, unless a mark in the key's state says that it is set.
func dueAfterInput(due *bool, out *out) {
	if !*due {
		*due = true
		out.SetTimer(afterInput)
	}
}

var timeless = topology.Result{Start: tuple.Timeless, End: tuple.Timeless}

func part(n int64) topology.Result {
	return topology.Result{Start: tuple.Timeless, End: tuple.Timeless, Part: n}
}

// changes yields the row that an input takes out, with -1, and that which it puts in, with 1.
func changes(in topology.Tuple, c topology.Change) iter.Seq2[string, int64] {
	return func(yield func(string, int64) bool) {
		if (!c.Retracts() || yield(c.Previous.Encoded(), -1)) && c.Kind != topology.Revoked {
			yield(in.Encoded(), 1)
		}
	}
}

// rows sets aside a row for which the calc fails. No input is to blame for that, so all of them still count.
func (p *program) rows(out *out) []tuple.Row {
	rows, err := p.run()
	if err != nil {
		out.SetAside(p.String(), err)
	}
	return rows
}

// String shows the present row.
func (p *program) String() string {
	var values []string
	for i, c := range p.inputs {
		values = append(values, fmt.Sprintf("%s = %.200s", c.Name, p.row[i]))
	}
	return strings.Join(values, ", ")
}

func emitAll(rows []tuple.Row, out *out) {
	for i := range rows {
		out.EmitRow(&rows[i])
	}
}

// publish emits how the present row's results differ from those that were published.
func (p *program) publish(result topology.Result, earlier topology.Published, out *out) topology.Published {
	rows := p.rows(out)
	published, _ := out.Publish(result, earlier, func() error { emitAll(rows, out); return nil }) // only that function could fail
	return published
}

func revoke(result topology.Result, earlier topology.Published, out *out) topology.Published {
	published, _ := out.Publish(result, earlier, nil) // with no function it cannot fail
	return published
}
