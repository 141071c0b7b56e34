package scheduler

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/gale/gale/conf"
)

// Resolve fixes what a description leaves to the cluster, once, when it is submitted.
// An every-node component gets one executor for each node in service, a component with local paths and no
// placement is pinned to submitNode, and a prefix of a node's id becomes the whole id.
func Resolve(t conf.Topology, nodes []Node, submitNode string) (conf.Topology, error) {
	t.Components = slices.Clone(t.Components)
	var errs []error
	for i := range t.Components {
		c := &t.Components[i]
		if err := resolve(&t, c, nodes, submitNode); err != nil {
			errs = append(errs, &conf.Problem{Component: c.ID, Message: fmt.Sprintf("%s %q: %v", c.Kind, c.ID, err)})
		}
	}
	if len(errs) > 0 {
		return t, errors.Join(errs...)
	}
	return t, t.Validate()
}

// Anywhere returns the topology without the labels and nodes that `on` asks for, which one machine does not have.
func Anywhere(t conf.Topology) conf.Topology {
	t.Components = slices.Clone(t.Components)
	for i := range t.Components {
		t.Components[i].On.Node, t.Components[i].On.Labels = "", nil
	}
	return t
}

// Local resolves and places a topology on a single node, which stands in for any that `on` asks for.
func Local(t conf.Topology, node string) (conf.Topology, conf.Assignment, error) {
	nodes := []Node{{ID: node, Alive: true}}
	t, err := Resolve(Anywhere(t), nodes, node)
	if err != nil {
		return t, conf.Assignment{}, err
	}
	return t, Plan(nodes, []Topology{{ID: t.Name, Description: t}})[t.Name], nil
}

func resolve(t *conf.Topology, c *conf.Component, nodes []Node, submitNode string) (err error) {
	if _, err := t.NeedsOf(c); err != nil {
		return err
	}
	switch {
	case c.On.EveryNode:
		live := len(slices.DeleteFunc(slices.Clone(nodes), func(n Node) bool { return !n.serves() }))
		if live == 0 {
			return errors.New("it runs on every node, and none is in service")
		}
		c.Parallelism, c.Tasks = live, live
		if t.TaskCount(c) < live {
			return fmt.Errorf("it runs on each of %d nodes, but %s allows only %d tasks", live, conf.KeyMaxParallelism, t.TaskCount(c))
		}
	case c.On.Node != "":
		c.On.Node, err = findNode(nodes, c.On.Node)
	case len(c.On.Labels) > 0:
		if !slices.ContainsFunc(nodes, func(n Node) bool { return n.has(c.On.Labels) }) {
			return fmt.Errorf("no node has the labels %s; start one with --label", labelText(c.On.Labels))
		}
	case c.Pinned():
		c.On.Node = submitNode
	}
	return err
}

func findNode(nodes []Node, prefix string) (string, error) {
	var matches []string
	for _, n := range nodes {
		if n.ID == prefix {
			return n.ID, nil
		}
		if strings.HasPrefix(n.ID, prefix) {
			matches = append(matches, n.ID)
		}
	}
	switch len(matches) {
	case 0:
		return "", fmt.Errorf("there is no node %q; `gale nodes` lists them", prefix)
	case 1:
		return matches[0], nil
	}
	return "", fmt.Errorf("%d nodes have an id that starts with %q; give more of it", len(matches), prefix)
}

func labelText(labels map[string]string) string {
	var pairs []string
	for _, key := range slices.Sorted(maps.Keys(labels)) {
		pairs = append(pairs, key+"="+labels[key])
	}
	return strings.Join(pairs, ", ")
}
