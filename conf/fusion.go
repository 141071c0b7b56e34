package conf

import "slices"

// FusedInto returns the bolt in whose goroutines a bolt runs, task for task, or nil if it has its own.
//
// A spout is never a host: its Next may block, which would hold up the bolt's ticks and flushes.
func (t *Topology) FusedInto(c *Component) *Component {
	if len(c.Inputs) != 1 || c.Inputs[0].Grouping != None || c.Unfused || len(c.States) > 0 || c.EventTime != nil || c.Pinned() || len(c.On.Labels) > 0 {
		return nil
	}
	host := t.Component(c.Inputs[0].From)
	if host == nil || host.Kind != Bolt || host.On.EveryNode || t.feedsItself(c) {
		return nil
	}
	if tasks := t.TaskCount(c); tasks != t.TaskCount(host) || min(c.Parallelism, tasks) != min(host.Parallelism, tasks) {
		return nil
	}
	return host
}

func (t *Topology) feedsItself(c *Component) bool {
	byID := make(map[string]*Component, len(t.Components))
	for i := range t.Components {
		byID[t.Components[i].ID] = &t.Components[i]
	}
	for queue := slices.Clone(c.Inputs); len(queue) > 0; queue = queue[1:] {
		if queue[0].From == c.ID {
			return true
		}
		if from := byID[queue[0].From]; from != nil {
			delete(byID, from.ID)
			queue = append(queue, from.Inputs...)
		}
	}
	return false
}

// fuse sets the Host of each fused executor to the head of its chain.
func (t *Topology) fuse(executors []Executor) {
	hosts, first := map[string]string{}, map[string]int{}
	for _, x := range executors {
		if first[x.Component] != 0 {
			continue
		}
		first[x.Component] = x.First
		if host := t.FusedInto(t.Component(x.Component)); host != nil {
			hosts[x.Component] = host.ID
		}
	}
	for i, x := range executors {
		for head := hosts[x.Component]; head != ""; head = hosts[head] {
			executors[i].Host = first[head] + x.First - first[x.Component]
		}
	}
}
