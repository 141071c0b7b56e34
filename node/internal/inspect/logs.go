package inspect

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/gale/gale/node/api"
)

// logLimit is how long a node has to give its lines.
const logLimit = 5 * time.Second

// Logs tells the lines of every node's logs of a topology, whether or not it runs. Those that come together are in order of time.
func (in *Inspector) Logs(ctx context.Context, name string, options api.LogOptions, tell func(api.LogLine) error) error {
	cursors, warned := map[string]map[int]logCursor{}, map[string]bool{}
	for first := true; ; first = false {
		var lines []api.LogLine
		answers, errs := in.askForLogs(ctx, name, options, cursors)
		for _, node := range slices.Sorted(maps.Keys(answers)) {
			lines, cursors[node] = append(lines, answers[node].Lines...), answers[node].Cursors
			delete(warned, node)
		}
		if slices.SortStableFunc(lines, func(a, b api.LogLine) int { return a.Time.Compare(b.Time) }); first {
			lines = lines[max(len(lines)-options.Lines, 0):]
		}
		for node, err := range errs {
			if !warned[node] && ctx.Err() == nil {
				lines, warned[node] = append(lines, api.LogLine{Warning: fmt.Sprintf("the logs of node %s are missing: %v", node, err)}), true
			}
		}
		for _, line := range lines {
			if err := tell(line); err != nil {
				return err
			}
		}
		if !options.Follow {
			return nil
		}
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(lookPeriod):
		}
	}
}

// askForLogs asks every live node, since any may have had a worker.
func (in *Inspector) askForLogs(ctx context.Context, name string, options api.LogOptions, cursors map[string]map[int]logCursor) (map[string]logAnswer, map[string]error) {
	ctx, cancel := context.WithTimeout(ctx, logLimit)
	defer cancel()
	nodes, answers, errs := []string{in.Self}, map[string]logAnswer{}, map[string]error{}
	if in.Network != nil {
		nodes = append(nodes, in.Peers()...)
	}
	request := logRequest{Name: name, LogOptions: options}
	for _, run := range in.State().Runs {
		if run.Topology.Name != name {
			continue
		}
		for _, worker := range run.Assignment.Workers {
			if !slices.Contains(nodes, worker.Node) {
				errs[worker.Node] = fmt.Errorf("it is dead")
			}
		}
	}
	var mu sync.Mutex
	var asking sync.WaitGroup
	for _, node := range nodes {
		request := request
		request.Cursors = cursors[node]
		asking.Go(func() {
			var answer logAnswer
			var err error
			if node == in.Self {
				answer, err = in.readLogs(request)
			} else {
				answer, err = logsCall.Call(ctx, in.Network, node, request)
			}
			mu.Lock()
			defer mu.Unlock()
			if err != nil {
				errs[node] = err
			} else {
				answers[node] = answer
			}
		})
	}
	asking.Wait()
	return answers, errs
}
