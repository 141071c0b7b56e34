package topologytest

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/rejects"
	"github.com/gale/gale/exec/stats"
)

// Workers returns the workers, with their executors.
func (c *Cluster) Workers() []conf.Worker { return c.plane.run().Assignment.Workers }

// WorkerOf returns the id of the worker that runs a task.
func (c *Cluster) WorkerOf(task int) int {
	c.t.Helper()
	for _, w := range c.Workers() {
		if w.Runs(task) {
			return w.ID
		}
	}
	c.t.Fatalf("no worker runs task %d", task)
	return 0
}

// Tasks returns the state, figures and last error of a component's tasks, or of all for "", in order of id.
func (c *Cluster) Tasks(component string) []stats.TaskReport {
	var tasks []stats.TaskReport
	for _, r := range c.reports() {
		for _, task := range r.Tasks {
			if component == "" || task.Component == component {
				tasks = append(tasks, task)
			}
		}
	}
	slices.SortFunc(tasks, func(a, b stats.TaskReport) int { return a.Task - b.Task })
	return tasks
}

// Counts adds up a component's figures. Those of a killed worker start again from zero.
func (c *Cluster) Counts(component string) (total stats.Counts) {
	for _, task := range c.Tasks(component) {
		total.Add(task.Counts)
	}
	return total
}

// Rejected returns the tuples that were set aside and stored.
func (c *Cluster) Rejected() []rejects.Record {
	c.plane.mu.Lock()
	defer c.plane.mu.Unlock()
	return slices.Clone(c.plane.rejected)
}

// Positions returns what a spout has saved.
func (c *Cluster) Positions(spout string) conf.Positions {
	return maps.Clone(c.plane.kept().Positions[spout])
}

func (c *Cluster) summary() string {
	var text strings.Builder
	for _, task := range c.Tasks("") {
		fmt.Fprintf(&text, "  %s task %d is %s: %+v", task.Component, task.Task, task.State, task.Counts)
		if task.LastError != nil {
			fmt.Fprintf(&text, ", last error: %s", task.LastError.Message)
		}
		text.WriteString("\n")
	}
	return text.String()
}
