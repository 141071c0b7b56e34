package consensus

import (
	"cmp"
	"slices"
)

// member is what the leader knows of a node.
type member struct {
	id     string
	leader bool
	// listed means that it is in Raft's configuration, with or without a vote.
	listed, voter   bool
	alive, caughtUp bool
	// lost means dead for longer than a restart takes.
	lost bool
	// drained also covers a node that is in trouble.
	drained, removed bool
}

// fit reports whether the node should have a vote if one is going.
func (n member) fit() bool { return n.alive && !n.drained && !n.removed && (n.voter || n.caughtUp) }

// claim ranks voters: the lowest is the first to lose its vote.
func (n member) claim() int {
	switch {
	case n.removed && !n.alive:
		return 0
	case !n.alive:
		return 1
	case n.removed:
		return 2
	case n.drained:
		return 3
	case !n.leader:
		return 4
	}
	return 5
}

type step int

const (
	stay step = iota
	addNonvoter
	promote
	demote
	// handOver passes the lead to the node, from a leader that is out of service or is to lose its vote.
	handOver
	expel
)

// nextChange returns the one change to make now to Raft's configuration.
//
// The voters tend to one, three or five: an even number survives no more than the odd one below it. A vote goes only to a
// live node that has caught up, and is taken from a dead node before a live one, so the live voters stay a majority.
func nextChange(nodes []member) (step, string) {
	var voters, spare []member
	var catchingUp bool
	for _, n := range nodes {
		switch {
		case n.alive && !n.listed: // a removed one too, since the log is how it learns of that
			return addNonvoter, n.id
		case n.voter:
			voters = append(voters, n)
		case n.listed && n.removed && !n.alive:
			return expel, n.id
		case n.fit():
			spare = append(spare, n)
		case n.alive && !n.drained && !n.removed:
			catchingUp = true
		}
	}
	if successor := slices.IndexFunc(voters, member.fit); successor >= 0 && slices.ContainsFunc(voters, func(n member) bool { return n.leader && !n.fit() }) {
		return handOver, voters[successor].id
	}
	// A voter that has only just died may be restarting. That must not hold up the demotion of one that is lost.
	if slices.ContainsFunc(voters, func(n member) bool { return !n.alive && !n.lost && !n.removed }) {
		if lost := slices.IndexFunc(voters, func(n member) bool { return n.lost }); lost >= 0 && len(voters) > 3 {
			return demote, voters[lost].id
		}
		return stay, ""
	}
	slices.SortStableFunc(voters, func(a, b member) int { return cmp.Compare(a.claim(), b.claim()) })
	// A removed voter goes before a lost one, which may return, if the live majority can spare it.
	live := count(voters, func(n member) bool { return n.alive })
	if i := slices.IndexFunc(voters, func(n member) bool { return n.removed }); i > 0 && 2*(live-1) > len(voters)-1 {
		voters[0], voters[i] = voters[i], voters[0]
	}
	fit, wanted := count(voters, member.fit), wantedVoters(voters, len(spare))
	switch {
	case len(spare) > 0 && fit < wanted && len(voters) <= wanted:
		return promote, spare[0].id
	case len(voters) <= wanted, len(voters) == 2 && fit == 2 && catchingUp:
		return stay, ""
	case voters[0].leader:
		return handOver, voters[len(voters)-1].id
	}
	return demote, voters[0].id
}

func wantedVoters(voters []member, spare int) int {
	fit := count(voters, member.fit) + spare
	// Three do not shrink to one for a node that may return: each command would then be on a single disk.
	holding := len(voters) >= 3 && count(voters, func(n member) bool { return !n.removed })+spare >= 3
	switch {
	case fit >= 5:
		return 5
	case fit >= 3 || holding:
		return 3
	}
	return 1
}

func count(nodes []member, test func(member) bool) (n int) {
	for _, node := range nodes {
		if test(node) {
			n++
		}
	}
	return n
}
