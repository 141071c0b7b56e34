// Steps finds the number of steps between two people, in a graph that is divided among the tasks of a bolt which feeds itself.
//
//	gale run examples/steps -c people=300000 -c edges=1000000
//	gale call steps "17 42"
package main

import (
	"errors"
	"fmt"
	"strconv"

	"github.com/gale/gale/examples/steps/graph"
	"github.com/gale/gale/exec/topology"
)

// visit says that a person can be reached in that many steps.
type visit struct{ Person, Goal, Steps int }

func start(in topology.Request, out *topology.Out[visit]) error {
	var v visit
	if _, err := fmt.Sscan(in.Args, &v.Person, &v.Goal); err != nil || v.Person < 0 || v.Goal < 0 {
		return fmt.Errorf("%.40q is not the numbers of two people, such as \"17 42\"", in.Args)
	}
	out.Emit(v)
	return nil
}

func byPerson(_ *topology.Task, targets []int) topology.Grouper {
	return func(chosen []int, t topology.Tuple) []int {
		person, _ := t.At(0).Int()
		return append(chosen, targets[int(person)%len(targets)])
	}
}

// walker takes one step in each round, so whoever is reached first is reached by a shortest way.
type walker struct{ friends map[int][]int }

// search is one task's part of one request.
type search struct {
	goal int
	seen map[int]bool
	// frontier is by steps, since another task may take its step before this one has.
	frontier map[int][]int
}

func (w *walker) Open(task *topology.Task) error {
	people, badPeople := task.Config().Int("people", 3000)
	edges, badEdges := task.Config().Int("edges", 5000)
	if err := errors.Join(badPeople, badEdges); err != nil {
		return err
	} else if people < 1 {
		return errors.New("people must be at least 1")
	}
	index, count := task.Index(), task.Count()
	w.friends = graph.Friends(people, edges, func(person int) bool { return person%count == index })
	return nil
}

func (w *walker) Process(in visit, out *topology.Out[visit]) error {
	s := topology.PerRequest[search](out)
	if s.seen == nil {
		*s = search{goal: in.Goal, seen: map[int]bool{}, frontier: map[int][]int{}}
	}
	if in.Person == in.Goal {
		out.Reply(strconv.Itoa(in.Steps))
	} else if !s.seen[in.Person] {
		s.seen[in.Person], s.frontier[in.Steps] = true, append(s.frontier[in.Steps], in.Person)
	}
	return nil
}

func (w *walker) Complete(round int, out *topology.Out[visit]) error {
	s := topology.PerRequest[search](out)
	for _, person := range s.frontier[round] {
		for _, friend := range w.friends[person] {
			out.Emit(visit{friend, s.goal, round + 1})
		}
	}
	delete(s.frontier, round)
	return nil
}

// giveUp has its turn once the walk has ended. An earlier answer stands.
type giveUp struct{}

func (giveUp) Process(visit, *topology.Out[topology.None]) error { return nil }

func (giveUp) Complete(_ int, out *topology.Out[topology.None]) error {
	out.Reply("not connected")
	return nil
}

// ended has no tuples. It only puts giveUp after the walk.
const ended topology.Named[visit] = "ended"

func build() *topology.Topology {
	t := topology.New("steps")
	pairs := topology.AddFunction(t, "pairs", 1, "steps")
	first := topology.AddFunc(t, "start", 1, start, pairs.Shuffle())
	walk := topology.AddBolt(t, "walk", 6, func() *walker { return new(walker) }, first.Custom(byPerson)).Stateless()
	walk.From(walk.Custom(byPerson))
	topology.AddBolt(t, "give-up", 1, func() giveUp { return giveUp{} }, topology.Side(walk, ended).Global()).Stateless()
	return t
}

func main() { topology.Main(build()) }
