package consensus

// wantedVoters is the size of a cluster that survives the loss of any one node.
const wantedVoters = 3

// standing is what the leader knows of a node.
type standing struct {
	id     string
	leader bool
	// listed means that it is in Raft's configuration, with or without a vote.
	listed, voter   bool
	alive, caughtUp bool
}

type step int

const (
	stay step = iota
	addNonvoter
	promote
	demote
)

// nextChange returns the one change to make now to Raft's configuration.
//
// Two voters fail when either does, which is worse than one. So a second node gets its vote only when
// a third is ready for one too, and loses it again if that third goes away first.
func nextChange(nodes []standing) (step, string) {
	var voters, liveVoters, liveOthers int
	var ready []string
	var follower string
	for _, n := range nodes {
		switch {
		case n.voter:
			voters++
			if n.alive {
				liveVoters++
			}
			if !n.leader {
				follower = n.id
			}
		case n.alive && !n.listed:
			return addNonvoter, n.id
		case n.alive:
			liveOthers++
			if n.caughtUp {
				ready = append(ready, n.id)
			}
		}
	}
	switch {
	case voters < wantedVoters && liveVoters == voters && voters+len(ready) >= wantedVoters:
		return promote, ready[0]
	case voters == 2 && liveOthers == 0:
		return demote, follower
	}
	return stay, ""
}
