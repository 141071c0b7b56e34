//go:build linux

package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/gale/gale/node/api"
)

// startCluster returns when every node is alive and the voters are chosen.
func (b *bench) startCluster(t *trial, size int) ([]*node, error) {
	first, err := b.startNode(t, 0, nil)
	if err != nil {
		return nil, err
	}
	token, err := first.gale("token")
	nodes := []*node{first}
	for i := 1; i < size && err == nil; i++ {
		var n *node
		n, err = b.startNode(t, i, []string{"GALE_TOKEN=" + strings.TrimSpace(string(token))}, "--join", first.address)
		nodes = append(nodes, n)
	}
	if err != nil {
		return nil, err
	}
	return nodes, t.until("the cluster did not form", func() bool {
		listed, err := ask[[]api.Node](first, "nodes")
		listed = slices.DeleteFunc(listed, func(n api.Node) bool { return n.Status != api.Alive })
		alive, voters := len(listed), len(slices.DeleteFunc(listed, func(n api.Node) bool { return !n.Voter }))
		return err == nil && alive == size && voters == min((size-1)|1, 5)
	})
}

// ask runs a command that prints JSON.
func ask[T any](n *node, args ...string) (answer T, err error) {
	text, err := n.gale(append(args, "--json")...)
	if err == nil {
		err = json.Unmarshal(text, &answer)
	}
	return answer, err
}

func (t *trial) until(failure string, done func() bool) error {
	for !done() {
		select {
		case <-time.After(200 * time.Millisecond):
		case <-t.ctx.Done():
			return errors.New(failure)
		}
	}
	return nil
}

// onCluster runs the word count with a worker, and a task of each bolt, on every node. The daemons count towards its CPU and memory.
func onCluster(size int) *contestant {
	return &contestant{name: fmt.Sprintf("gale on %d nodes", size), run: func(b *bench, t *trial) (sample, error) {
		j := wordCountWith("-tasks", fmt.Sprint(size))
		corpus, answer, err := b.input(j)
		if err != nil {
			return sample{}, err
		}
		nodes, err := b.startCluster(t, size)
		if err == nil {
			err = nodes[0].submit("spread", size, b.jobFlags(j, corpus, t.folder), "--inactive")
		}
		before := t.cpu()
		if err == nil {
			_, err = nodes[0].gale("activate", "spread")
		}
		if err == nil {
			err = t.await(nodes[0].process, "tally-*.json", size)
		}
		cpu := t.cpu() - before
		if err == nil {
			_, err = nodes[0].gale("kill", "spread")
		}
		if err != nil {
			return sample{}, err
		}
		s, _, err := t.judge(answer, cpu, t.folder)
		return s, err
	}}
}
