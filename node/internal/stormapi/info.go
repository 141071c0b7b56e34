package stormapi

import (
	"context"
	"fmt"
	"net"
	"strconv"
	"time"

	"github.com/apache/thrift/lib/go/thrift"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/node/api"
)

// stormVersion is the release of Storm whose API this is.
const stormVersion = "2.8.0"

// windows has Storm's name for each of gale's.
var windows = map[api.Window]string{api.TenMinutes: "600", api.ThreeHours: "10800", api.OneDay: "86400", api.AllTime: ":all-time"}

var statuses = map[string]string{"starting": "ACTIVE", "active": "ACTIVE", "inactive": "INACTIVE", "draining": "KILLED", "stopping": "KILLED"}

func (c *connection) nimbus() record {
	return record{1: c.address.Addr().Unmap().String(), 2: int32(c.address.Port()), 3: int32(0), 4: true, 5: stormVersion}
}

func idOf(s api.Status) string { return fmt.Sprintf("%s-%d-%d", s.Name, s.Version, s.Submitted.Unix()) }

func uptimeOf(s api.Status) int32 { return int32(time.Since(s.Submitted).Seconds()) }

func stateOf(s api.Status) string {
	if s.Next != nil {
		return "REBALANCING"
	}
	return statuses[s.Status]
}

// find takes a name or an id.
func (c *connection) find(ctx context.Context, wanted string) (api.Status, error) {
	all, err := c.List(ctx)
	if err != nil {
		return api.Status{}, err
	}
	for _, s := range all {
		if s.Name == wanted || idOf(s) == wanted {
			return s, nil
		}
	}
	return api.Status{}, throw(notAlive, fmt.Errorf("%s is not alive", wanted))
}

// summaryOf counts an executor for each task, since each has a thread of its own in the JVM.
func summaryOf(s api.Status) record {
	var tasks int32
	for _, c := range s.Components {
		tasks += int32(c.Tasks)
	}
	return record{1: idOf(s), 2: s.Name, 3: tasks, 4: tasks, 5: int32(len(s.Workers)), 6: uptimeOf(s), 7: stateOf(s), 8: stormVersion}
}

func (c *connection) summary(ctx context.Context, arguments record) (any, error) {
	s, err := c.find(ctx, field[string](arguments, 1))
	return summaryOf(s), err
}

func (c *connection) summaries(ctx context.Context) (list, error) {
	all, err := c.List(ctx)
	summaries := records()
	for _, s := range all {
		summaries.items = append(summaries.items, summaryOf(s))
	}
	return summaries, err
}

func (c *connection) clusterInfo(ctx context.Context, _ record) (any, error) {
	nodes, err := c.Nodes(ctx)
	if err != nil {
		return nil, err
	}
	supervisors := records()
	for _, n := range nodes {
		if host, _ := splitAddress(n.Address); n.Status == api.Alive { // a node has no fixed number of slots, so there is always one more
			supervisors.items = append(supervisors.items, record{1: host, 2: int32(0), 3: int32(n.Workers + 1), 4: int32(n.Workers), 5: n.ID, 6: stormVersion})
		}
	}
	topologies, err := c.summaries(ctx)
	return record{1: supervisors, 3: topologies, 4: records(c.nimbus())}, err
}

func splitAddress(address string) (string, int32) {
	host, text, _ := net.SplitHostPort(address) // a worker that has yet to start has none
	port, _ := strconv.ParseUint(text, 10, 16)
	return host, int32(port)
}

func (c *connection) topologyInfo(ctx context.Context, arguments record) (any, error) {
	s, err := c.find(ctx, field[string](arguments, 1))
	if err != nil {
		return nil, err
	}
	addresses := map[int]string{}
	for _, w := range s.Workers {
		addresses[w.ID] = w.Address
	}
	executors, errs := records(), mapping{from: thrift.STRING, to: thrift.LIST}
	for _, component := range s.Components {
		details := map[api.Window]api.ComponentDetail{}
		for window := range windows {
			if details[window], err = c.Component(ctx, s.Name, component.ID, api.View{Window: window}); err != nil {
				return nil, err
			}
		}
		for i, task := range details[api.AllTime].TaskFigures {
			host, port := splitAddress(addresses[task.Worker])
			executors.items = append(executors.items, record{1: record{1: int32(task.Task), 2: int32(task.Task)}, 2: component.ID, 3: host, 4: port, 5: uptimeOf(s),
				7: executorStats(component.Kind, details, i)})
		}
		faults := records()
		for _, f := range details[api.AllTime].Errors {
			host, port := splitAddress(addresses[f.Worker])
			faults.items = append(faults.items, record{1: f.Message + "\n" + f.Stack, 2: int32(f.Time.Unix()), 3: host, 4: port})
		}
		errs.put(component.ID, faults)
	}
	return record{1: idOf(s), 2: s.Name, 3: uptimeOf(s), 4: executors, 5: stateOf(s), 6: errs, 8: stormVersion}, nil
}

// executorStats gives each figure by window, and then by stream. Gale times a whole task, and counts a spout's trees for all its streams, under the first.
func executorStats(kind conf.Kind, details map[api.Window]api.ComponentDetail, task int) record {
	byWindow := func(key, value thrift.TType, fill func(p api.Part, into *mapping)) mapping {
		all := mapping{from: thrift.STRING, to: thrift.MAP}
		for window, d := range details {
			if one := (mapping{from: key, to: value}); task < len(d.TaskFigures) {
				fill(d.TaskFigures[task].Part, &one)
				all.put(windows[window], one)
			}
		}
		return all
	}
	byOutput := func(of func(api.OutputFigures) int64) mapping {
		return byWindow(thrift.STRING, thrift.I64, func(p api.Part, into *mapping) {
			for _, out := range p.Outputs {
				into.put(out.Stream, of(out))
			}
		})
	}
	byInput := func(value thrift.TType, of func(api.Part, api.InputFigures) any) mapping {
		return byWindow(thrift.STRUCT, value, func(p api.Part, into *mapping) {
			for _, in := range p.Inputs {
				into.put(record{1: in.From, 2: in.Stream}, of(p, in))
			}
		})
	}
	ofSpout := func(value thrift.TType, of func(api.Part) any) mapping {
		return byWindow(thrift.STRING, value, func(p api.Part, into *mapping) {
			if len(p.Outputs) > 0 {
				into.put(p.Outputs[0].Stream, of(p))
			}
		})
	}
	specific := record{1: record{
		1: byInput(thrift.I64, func(_ api.Part, in api.InputFigures) any { return in.Executed - in.Failed - in.Rejected }),
		2: byInput(thrift.I64, func(_ api.Part, in api.InputFigures) any { return in.Failed + in.Rejected }),
		3: byInput(thrift.DOUBLE, func(p api.Part, _ api.InputFigures) any { return millis(p.Process) }),
		4: byInput(thrift.I64, func(_ api.Part, in api.InputFigures) any { return in.Executed }),
		5: byInput(thrift.DOUBLE, func(p api.Part, _ api.InputFigures) any { return millis(p.Process) }),
	}}
	if kind == conf.Spout {
		specific = record{2: record{
			1: ofSpout(thrift.I64, func(p api.Part) any { return p.Acked }),
			2: ofSpout(thrift.I64, func(p api.Part) any { return p.Failed }),
			3: ofSpout(thrift.DOUBLE, func(p api.Part) any { return millis(p.Complete) }),
		}}
	}
	return record{1: byOutput(func(o api.OutputFigures) int64 { return o.Emitted }), 2: byOutput(func(o api.OutputFigures) int64 { return o.Transferred }), 3: specific, 4: 1.0}
}

func millis(l api.Latency) float64 { return float64(l.Mean) / float64(time.Millisecond) }
