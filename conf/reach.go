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

func (t *Topology) feedsItself(c *Component) bool { return t.Upstream(c.ID)[c.ID] }

func (t *Topology) functionFeeding(c *Component) *Component {
	upstream := t.Upstream(c.ID)
	return t.first(func(from *Component) bool { return from.Function != "" && upstream[from.ID] })
}
