package conf

import "slices"

// Fusion returns, for each bolt that runs in another's goroutines, task for task, the id of that producer.
//
// A spout is never a host: its Next may block, which would hold up the bolt's ticks and flushes.
func (t *Topology) Fusion() (hosts map[string]string) {
	hosts, inCycle, byID := map[string]string{}, t.inCycle(), make(map[string]*Component, len(t.Components))
	for i := range t.Components {
		byID[t.Components[i].ID] = &t.Components[i]
	}
	for _, c := range byID {
		if len(c.Inputs) != 1 || c.Unfused || c.Completes || len(c.Subscriptions) > 0 || len(c.States) > 0 || c.EventTime != nil || c.Pinned() || len(c.On.Labels) > 0 {
			continue
		}
		host := byID[c.Inputs[0].From]
		if host == nil || host.Kind != Bolt || host.On.EveryNode || c.Inputs[0].Grouping != None && !chains(host, c) || inCycle(c) {
			continue
		}
		if tasks := t.TaskCount(c); tasks == t.TaskCount(host) && min(c.Parallelism, tasks) == min(host.Parallelism, tasks) {
			hosts[c.ID] = host.ID
		}
	}
	return hosts
}

// chains reports whether two bolts are stateless built-ins, between which the user has asked for nothing but order.
func chains(from, to *Component) bool {
	in := &to.Inputs[0]
	return from.Columnar && len(from.States) == 0 && to.Columnar && in.InOrder && !slices.ContainsFunc(in.Fields, func(field string) bool { return !IsSystem(field) })
}

// fuse sets the Host of each fused executor to the head of its chain.
func (t *Topology) fuse(executors []Executor) {
	hosts, first := t.Fusion(), map[string]int{}
	for _, x := range slices.Backward(executors) {
		first[x.Component] = x.First
	}
	var headOf func(id string) string
	headOf = func(id string) string {
		if hosts[id] == "" {
			return id
		}
		hosts[id] = headOf(hosts[id])
		return hosts[id]
	}
	for i, x := range executors {
		if head := headOf(x.Component); head != x.Component {
			executors[i].Host = first[head] + x.First - first[x.Component]
		}
	}
}
