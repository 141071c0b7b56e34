package conf

// FusedInto returns the bolt in whose goroutines a bolt runs, task for task, or nil if it has its own.
//
// A spout is never a host: its Next may block, which would hold up the bolt's ticks and flushes.
func (t *Topology) FusedInto(c *Component) *Component {
	if len(c.Inputs) != 1 || c.Inputs[0].Grouping != None || c.Unfused || c.Completes || len(c.Subscriptions) > 0 || len(c.States) > 0 || c.EventTime != nil || c.Pinned() || len(c.On.Labels) > 0 {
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
