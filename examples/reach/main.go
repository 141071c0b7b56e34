// Reach counts the distinct people who follow anyone that tweeted a URL.
//
//	gale run examples/reach
//	gale call reach foo.com/blog/1
package main

import (
	"strconv"
	"strings"

	"github.com/gale/gale/exec/topology"
)

// These stand for a database.
var (
	tweetersOf = map[string][]string{
		"foo.com/blog/1":                 {"sally", "bob", "tim", "george", "nathan"},
		"engineering.twitter.com/blog/5": {"adam", "david", "sally", "nathan"},
	}
	followersOf = map[string][]string{
		"sally":  {"bob", "tim", "alice", "adam", "jim", "chris", "jai"},
		"bob":    {"sally", "nathan", "jim", "mary", "david", "vivian"},
		"tim":    {"alex"},
		"nathan": {"sally", "bob", "adam", "harry", "chris", "vivian", "emily", "jordan"},
		"adam":   {"david", "carissa"},
	}
)

type (
	person  struct{ Name string }
	partial struct{ Count int }
)

func tweeters(in topology.Request, out *topology.Out[person]) error {
	for _, name := range tweetersOf[strings.TrimSpace(in.Args)] {
		out.Emit(person{name})
	}
	return nil
}

func followers(in person, out *topology.Out[person]) error {
	for _, name := range followersOf[in.Name] {
		out.Emit(person{name})
	}
	return nil
}

// distinct sees every mention of the people that it owns, so its tasks' counts add up.
type distinct struct{}

func (distinct) Process(in person, out *topology.Out[partial]) error {
	seen := topology.PerRequest[map[string]bool](out)
	if *seen == nil {
		*seen = map[string]bool{}
	}
	(*seen)[in.Name] = true
	return nil
}

func (distinct) Complete(_ int, out *topology.Out[partial]) error {
	out.Emit(partial{len(*topology.PerRequest[map[string]bool](out))})
	return nil
}

type total struct{}

func (total) Process(in partial, out *topology.Out[topology.None]) error {
	*topology.PerRequest[int](out) += in.Count
	return nil
}

func (total) Complete(_ int, out *topology.Out[topology.None]) error {
	out.Reply(strconv.Itoa(*topology.PerRequest[int](out)))
	return nil
}

func build() *topology.Topology {
	t := topology.New("reach")
	urls := topology.AddFunction(t, "urls", 1, "reach")
	tweeted := topology.AddFunc(t, "tweeters", 2, tweeters, urls.Shuffle())
	reached := topology.AddFunc(t, "followers", 4, followers, tweeted.Shuffle())
	counts := topology.AddBolt(t, "distinct", 3, func() distinct { return distinct{} }, reached.Fields("name")).Stateless()
	topology.AddBolt(t, "total", 1, func() total { return total{} }, counts.Global()).Stateless()
	return t
}

func main() { topology.Main(build()) }
