package topologytest

import (
	"fmt"
	"maps"
	"slices"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/consensus/fsm"
	"github.com/gale/gale/exec/host"
	"github.com/gale/gale/exec/rejects"
	"github.com/gale/gale/exec/stats"
	"github.com/gale/gale/scheduler"
)

// layNodes makes a node for each worker. Placement is ignored, as in local mode.
func (c *Cluster) layNodes() {
	for i := range max(c.description.Settings().Workers, 1) {
		c.nodes = append(c.nodes, scheduler.Node{ID: fmt.Sprint("node-", i+1), Alive: true})
	}
}

// plan gives the scheduler its turn, and starts the workers that it adds.
func (c *Cluster) plan() {
	anywhere := c.description
	anywhere.Components = slices.Clone(anywhere.Components)
	for i := range anywhere.Components {
		anywhere.Components[i].On = conf.Placement{Any: true}
	}
	// With topology.workers unset, the tasks of a lost node join the workers that are left.
	anywhere.Config = anywhere.Config.With(conf.Config{conf.KeyWorkers: nil})
	plans := scheduler.Plan(c.nodes, []scheduler.Topology{{Description: anywhere, Current: c.plane.run().Assignment}})
	for _, assignment := range plans {
		c.propose(fsm.Assign{Run: c.plane.run().ID, Replaces: c.plane.run().Assignment.Generation, Assignment: assignment})
	}
	for _, w := range c.Workers() {
		if c.workers[w.ID] == nil {
			c.startWorker(w)
		}
	}
}

// crash ends a worker so that it saves nothing more. Its components are closed, to free what they hold.
func (c *Cluster) crash(worker int) conf.Worker {
	c.t.Helper()
	assignment := c.plane.run().Assignment
	w := assignment.Worker(worker)
	if w == nil {
		c.t.Fatalf("there is no worker %d", worker)
	}
	p := c.workers[worker]
	p.node.dead.Store(true)
	p.kill()
	<-p.done
	delete(c.workers, worker)
	return *w
}

// KillWorker crashes a worker and starts it again, with new instances of its tasks.
func (c *Cluster) KillWorker(worker int) {
	c.t.Helper()
	c.startWorker(c.crash(worker))
}

// LoseWorker crashes a worker for good, as the death of its node would. Its tasks move to the other workers.
func (c *Cluster) LoseWorker(worker int) {
	c.t.Helper()
	if len(c.workers) == 1 {
		c.t.Fatal("the last worker cannot be lost: set topology.workers higher")
	}
	lost := c.crash(worker)
	c.nodes[slices.IndexFunc(c.nodes, func(n scheduler.Node) bool { return n.ID == lost.Node })].Alive = false
	c.plan()
}

// RefuseWrites makes the cluster refuse positions, commits and rejected tuples with an error, as when it has no quorum
// or no room. Nil ends that.
func (c *Cluster) RefuseWrites(err error) { c.plane.locked(func() { c.plane.refusal = err }) }

// KillTask restarts one task with a new instance, as a panic would, and returns once it has opened.
func (c *Cluster) KillTask(task int) {
	c.t.Helper()
	report := func() stats.TaskReport {
		tasks := c.Tasks("")
		return tasks[slices.IndexFunc(tasks, func(r stats.TaskReport) bool { return r.Task == task })]
	}
	e, before := c.workers[c.WorkerOf(task)].engine, report().Restarts
	e.Task(task).Kill()
	c.WaitUntil("the task has restarted", func() bool {
		r := report()
		return r.Restarts > before && r.State != stats.TaskRestarting
	})
}

// Resend gives the tuples that were set aside to their bolts again, as `gale rejected --resend` does.
// It returns, by id, why any of them cannot be sent. Those stay in Rejected, beside any set aside anew.
func (c *Cluster) Resend() (refused map[string]string) {
	c.t.Helper()
	tuples, outcomes := c.Rejected(), map[string]string{}
	c.plane.direct(func(d *host.Directions) { d.Resend, d.Resending = tuples, true })
	c.WaitUntil("all is resent", func() bool {
		for _, r := range c.reports() {
			maps.Copy(outcomes, r.Resent)
		}
		return len(outcomes) == len(tuples)
	})
	c.plane.direct(func(d *host.Directions) { d.Resend, d.Resending = nil, false })
	c.plane.locked(func() {
		c.plane.rejected = slices.DeleteFunc(c.plane.rejected, func(r rejects.Record) bool {
			reason, finished := outcomes[r.ID]
			return finished && reason == ""
		})
	})
	c.Advance(0)
	maps.DeleteFunc(outcomes, func(_, reason string) bool { return reason == "" })
	return outcomes
}
