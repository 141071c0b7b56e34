package api

import (
	"context"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/stats"
)

// Window is a span of time that ends now.
type Window string

// The windows. All is since the topology was submitted, through swaps and rebalances.
const (
	TenMinutes Window = "10m"
	ThreeHours Window = "3h"
	OneDay     Window = "1d"
	AllTime    Window = "all"
)

// Windows lists them from the shortest.
func Windows() []Window { return []Window{TenMinutes, ThreeHours, OneDay, AllTime} }

// View says which figures are wanted.
type View struct {
	// Window, if empty, is AllTime.
	Window Window
	// System adds gale's own components and streams, to lists and to totals.
	System bool
}

func (v View) query() url.Values {
	return url.Values{"window": {string(v.Window)}, "sys": {strconv.FormatBool(v.System)}}
}

// Latency sums up sampled times, to within 7%. With no samples all is 0.
type Latency struct {
	Samples int64         `json:"samples"`
	Mean    time.Duration `json:"mean_ns"`
	P50     time.Duration `json:"p50_ns"`
	P90     time.Duration `json:"p90_ns"`
	P99     time.Duration `json:"p99_ns"`
	Max     time.Duration `json:"max_ns"`
}

// Measured is what happened in one window. Counts are exact. A spout's acked and failed count trees, and a bolt's its inputs.
type Measured struct {
	Emitted int64 `json:"emitted"`
	// Transferred counts an emit once for each task that gets it.
	Transferred int64 `json:"transferred"`
	Executed    int64 `json:"executed"`
	Acked       int64 `json:"acked"`
	Failed      int64 `json:"failed"`
	Rejected    int64 `json:"rejected"`
	Restarts    int64 `json:"restarts"`
	// Execute is a bolt's time in Process, and Process its time up to the ack. Complete is from a spout's emit to the end of the tree.
	Execute  Latency `json:"execute,omitzero"`
	Process  Latency `json:"process,omitzero"`
	Complete Latency `json:"complete,omitzero"`
	// Capacity is the share of its time, from 0 to 1, that a bolt's busiest executor was at work.
	Capacity float64 `json:"capacity"`
	// HeldBack is the share of their time that the tasks waited for room downstream.
	HeldBack float64 `json:"held_back"`
}

// Current is how things stand, over about the last ten seconds or at one point of a history. Rates are for one second.
type Current struct {
	Emitted  float64 `json:"emitted"`
	Executed float64 `json:"executed"`
	Acked    float64 `json:"acked"`
	Failed   float64 `json:"failed"`
	Rejected float64 `json:"rejected"`
	// Latency is a spout's or a topology's complete latency, or a bolt's execute latency.
	Latency Latency `json:"latency,omitzero"`
	// Process is a bolt's time up to the ack, which is the one to look at if it holds inputs or has a child.
	Process  Latency `json:"process,omitzero"`
	Capacity float64 `json:"capacity"`
	HeldBack float64 `json:"held_back"`
	// Pending counts a spout's open trees, or the inputs that a bolt holds or has stored.
	Pending int64 `json:"pending"`
	// Lag is set for every spout and topology. A point of a history has it unless it is 0, and without its Time.
	Lag *Lag `json:"lag,omitempty"`
	// Watermark is the lowest among the tasks of a bolt with event time.
	Watermark time.Time `json:"watermark,omitzero"`
	// Silent means that none of its tasks is reporting. Then all but the Lag is unknown, whatever it reads.
	Silent bool `json:"silent,omitempty"`
}

// Lag is the input that is not done: still in the source, not yet acked or committed, or waiting at a slow or failing bolt.
type Lag struct {
	// Records is an estimate for the part of a file that is unread, and Bytes is the size of that part.
	Records int64 `json:"records"`
	Bytes   int64 `json:"bytes"`
	// Time is how long those records would take at the rate of the last ten seconds. Stalled means that none was finished in that time.
	Time    time.Duration `json:"time_ns"`
	Stalled bool          `json:"stalled,omitempty"`
	// Unknown means that a source does not tell what it holds, or that its spout has long been silent, so the rest is only a lower bound.
	Unknown bool `json:"unknown,omitempty"`
}

// HotKey is one of the commonest keys of a fields grouping, by a sample of the last ten seconds.
type HotKey struct {
	// Key is JSON, which may be cut short.
	Key   string  `json:"key"`
	Share float64 `json:"share"`
}

// Overview is a topology at a glance. Its emitted, transferred, executed, rejected and restarts are of all components;
// its capacity is the highest of any bolt; and the rest is of its spouts. In transactions and with acking off, spouts hear of no failure, so failed is of its bolts.
type Overview struct {
	Name string `json:"name"`
	// ID is new at each submit, and lasts through swaps and rebalances.
	ID        string         `json:"id"`
	Status    string         `json:"status"`
	Guarantee conf.Guarantee `json:"guarantee"`
	Submitted time.Time      `json:"submitted"`
	// Version and OnTrial are as in its Status. A local run has neither.
	Version int  `json:"version,omitempty"`
	OnTrial bool `json:"on_trial,omitempty"`
	// Tasks and Executors leave out gale's own, unless those are asked for.
	Tasks     int    `json:"tasks"`
	Executors int    `json:"executors"`
	Window    Window `json:"window"`
	Measured
	Now Current `json:"now"`
	// Settling means that a worker was started or activated within the last ten seconds. Now then counts time in which
	// nothing ran, so a bolt may be the bottleneck and not yet show it.
	Settling bool `json:"settling,omitempty"`
	// Bottleneck is absent while no bolt holds the topology back.
	Bottleneck *Bottleneck     `json:"bottleneck,omitempty"`
	Workers    []WorkerFigures `json:"workers"`
	// Warnings name the nodes whose figures are old or missing.
	Warnings []string `json:"warnings,omitempty"`
}

// Bottleneck is the bolt that limits a topology's rate.
type Bottleneck struct {
	Component string `json:"component"`
	// Reason is a sentence that says how that shows, and what may help.
	Reason string `json:"reason"`
}

// WorkerFigures is about one process.
type WorkerFigures struct {
	ID      int    `json:"id"`
	Node    string `json:"node"`
	Address string `json:"address,omitempty"`
	// Tasks counts by component.
	Tasks     map[string]int `json:"tasks"`
	Executors int            `json:"executors"`
	// Reporting is false if nothing has been heard of it for some seconds. Then the rest is 0.
	Reporting bool          `json:"reporting"`
	PID       int           `json:"pid"`
	Uptime    time.Duration `json:"uptime_ns"`
	// CPU is in cores.
	CPU    float64 `json:"cpu"`
	Memory int64   `json:"memory_bytes"`
}

// Figures is all that is measured of a topology, short of single tasks.
type Figures struct {
	Overview
	Windows    map[Window]Measured `json:"windows"`
	Components []ComponentFigures  `json:"components"`
	// Commits is set for a topology in transactions.
	Commits *CommitFigures `json:"commits,omitempty"`
}

// CommitFigures is about transactions that changed something.
type CommitFigures struct {
	// Time is what each took to store and commit, in the window. Its samples count them all.
	Time Latency `json:"time"`
	// Total is how many have committed in all.
	Total     int64 `json:"total"`
	RollBacks int   `json:"roll_backs"`
	// StateBytes is about the size of one copy of the state.
	StateBytes int64 `json:"state_bytes"`
}

// ComponentFigures is about a spout or a bolt.
type ComponentFigures struct {
	ID        string    `json:"id"`
	Kind      conf.Kind `json:"kind"`
	System    bool      `json:"system,omitempty"`
	Tasks     int       `json:"tasks"`
	Executors int       `json:"executors"`
	// FusedInto names the component whose executors run this one too, and so share their capacity with it.
	FusedInto string `json:"fused_into,omitempty"`
	// States counts the tasks that are reporting.
	States map[stats.TaskState]int `json:"states"`
	Part
	Windows map[Window]Measured `json:"windows"`
	// LastError, and the cause of a tuple that was lately set aside, are withheld from a metrics token.
	LastError     *Fault `json:"last_error,omitempty"`
	LastRejection *Fault `json:"last_rejection,omitempty"`
}

// Part is what both a component and a task have.
type Part struct {
	Measured
	Now     Current         `json:"now"`
	Outputs []OutputFigures `json:"outputs"`
	// Inputs are the edges of the topology's graph.
	Inputs  []InputFigures `json:"inputs"`
	Metrics []Metric       `json:"metrics,omitempty"`
	// HotKeys has the commonest first. They are withheld from a metrics token.
	HotKeys []HotKey `json:"hot_keys,omitempty"`
}

// OutputFigures is about a stream. Rate is its emits a second now.
type OutputFigures struct {
	Stream      string   `json:"stream"`
	Fields      []string `json:"fields"`
	Emitted     int64    `json:"emitted"`
	Transferred int64    `json:"transferred"`
	Rate        float64  `json:"rate"`
}

// InputFigures is about an edge. Rate is the tuples a second that are executed from it now.
type InputFigures struct {
	conf.Input
	// Subscription marks an edge from a state spout, which carries no tuples.
	Subscription bool    `json:"subscription,omitempty"`
	Executed     int64   `json:"executed"`
	Failed       int64   `json:"failed"`
	Rejected     int64   `json:"rejected"`
	Rate         float64 `json:"rate"`
}

// Metric is one of a user's own.
type Metric struct {
	Name string `json:"name"`
	// Kind is counter, gauge or histogram.
	Kind string `json:"kind"`
	// Value is a counter's count in the window, the sum of the tasks' gauges, or the sum of a histogram's values.
	Value float64 `json:"value"`
	// Rate is a counter's, now.
	Rate float64 `json:"rate,omitempty"`
	// The rest is a histogram's.
	Count int64   `json:"count,omitempty"`
	P50   float64 `json:"p50,omitempty"`
	P90   float64 `json:"p90,omitempty"`
	P99   float64 `json:"p99,omitempty"`
	Max   float64 `json:"max,omitempty"`
}

// Fault is an error in a task.
type Fault struct {
	stats.TaskError
	Task   int    `json:"task"`
	Worker int    `json:"worker"`
	Node   string `json:"node"`
}

// ComponentDetail is a component with its tasks.
type ComponentDetail struct {
	Topology string `json:"topology"`
	Window   Window `json:"window"`
	ComponentFigures
	// Does says what a planner has made of it, as for a SQL query. It is withheld from a metrics token.
	Does        []string      `json:"does,omitempty"`
	TaskFigures []TaskFigures `json:"task_figures"`
	// Errors and Rejections each hold the latest ten that differ, newest first. They are withheld from a metrics token.
	Errors     []Fault  `json:"errors"`
	Rejections []Fault  `json:"rejections,omitempty"`
	Warnings   []string `json:"warnings,omitempty"`
}

// TaskFigures is about one task of the running version.
type TaskFigures struct {
	Task int `json:"task"`
	// Executor is the id of the first task of its executor.
	Executor int `json:"executor"`
	// Worker is 0 for a task that waits for a node, and State is empty for one that is not reporting.
	Worker int             `json:"worker"`
	Node   string          `json:"node"`
	State  stats.TaskState `json:"state"`
	Part
}

// History is for charts: up to 60 steps, oldest first, of which the last is still filling. A step with no heartbeat is left out.
type History struct {
	Step   time.Duration `json:"step_ns"`
	Points []Point       `json:"points"`
}

// Point holds the means of the step that begins at Time. Its capacity is a bolt's mean, and it has no watermark.
type Point struct {
	Time time.Time `json:"time"`
	Current
}

// Overviews returns every running topology's, in order of name.
func (c *Client) Overviews(ctx context.Context, view View) ([]Overview, error) {
	return call[[]Overview](ctx, c, http.MethodGet, "figures?"+view.query().Encode(), nil)
}

// Figures returns a topology's, which are at most two seconds old.
func (c *Client) Figures(ctx context.Context, name string, view View) (Figures, error) {
	return callTopology[Figures](ctx, c, http.MethodGet, name, "/figures?"+view.query().Encode(), nil)
}

// Component returns the figures of one component and of its tasks, and its errors.
func (c *Client) Component(ctx context.Context, name, component string, view View) (ComponentDetail, error) {
	return callTopology[ComponentDetail](ctx, c, http.MethodGet, name, "/figures/"+url.PathEscape(component)+"?"+view.query().Encode(), nil)
}

// History returns that of a component or, for "", of the topology. That of AllTime is the last day's.
func (c *Client) History(ctx context.Context, name, component string, window Window) (History, error) {
	query := url.Values{"component": {component}, "window": {string(window)}}
	return callTopology[History](ctx, c, http.MethodGet, name, "/history?"+query.Encode(), nil)
}
