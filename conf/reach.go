package conf

// Upstream returns the components whose tuples can reach one. It has that one only if it is in a cycle.
func (t *Topology) Upstream(id string) map[string]bool {
	inputs := make(map[string][]Input, len(t.Components))
	for i := range t.Components {
		inputs[t.Components[i].ID] = t.Components[i].Inputs
	}
	found := map[string]bool{}
	for queue := []string{id}; len(queue) > 0; queue = queue[1:] {
		for _, in := range inputs[queue[0]] {
			if !found[in.From] {
				found[in.From], queue = true, append(queue, in.From)
			}
		}
	}
	return found
}

// inCycle returns the test of whether a component feeds itself. It searches only from those that some cycle can reach.
func (t *Topology) inCycle() func(*Component) bool {
	unvisited, consumers := make(map[string]int, len(t.Components)), make(map[string][]string, len(t.Components))
	var queue []string
	for i := range t.Components {
		c := &t.Components[i]
		if unvisited[c.ID] = len(c.Inputs); len(c.Inputs) == 0 {
			queue = append(queue, c.ID)
		}
		for _, in := range c.Inputs {
			consumers[in.From] = append(consumers[in.From], c.ID)
		}
	}
	for ; len(queue) > 0; queue = queue[1:] {
		for _, id := range consumers[queue[0]] {
			if unvisited[id]--; unvisited[id] == 0 {
				queue = append(queue, id)
			}
		}
	}
	return func(c *Component) bool { return unvisited[c.ID] != 0 && t.Upstream(c.ID)[c.ID] }
}

func (t *Topology) functionFeeding(c *Component) *Component {
	upstream := t.Upstream(c.ID)
	return t.first(func(from *Component) bool { return from.Function != "" && upstream[from.ID] })
}
