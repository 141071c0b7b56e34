package conf

import (
	"errors"
	"fmt"
	"maps"
)

// Restarted is the only partition that a spout has left when its positions were dropped for a new Start.
// It stays, and tells the spout that its Start overrules whatever its source remembers, such as a consumer group.
const Restarted = "__restarted"

// Starts holds, by spout, the Start that its positions go back to.
type Starts map[string]string

// For returns the starts once a topology has taken over.
func (s Starts) For(t *Topology) Starts {
	var starts Starts
	if len(s) > 0 {
		starts = maps.Clone(s)
	}
	for _, c := range t.Components {
		if c.Start == "" {
			continue
		} else if starts == nil {
			starts = Starts{}
		}
		starts[c.ID] = c.Start
	}
	return starts
}

// Restarts returns the spouts of t that must begin anew because their Start has changed.
// It refuses to choose for one that has positions, unless it is told to drop or to keep them.
func (s Starts) Restarts(t *Topology, positions map[string]Positions, drop, keep bool) (ids []string, _ error) {
	if drop && keep {
		return nil, errors.New("give --drop-positions or --keep-positions, not both")
	}
	for _, c := range t.Components {
		switch earlier := s[c.ID]; {
		case earlier == "" || c.Start == "" || earlier == c.Start || keep:
		case len(positions[c.ID]) > 0 && !drop:
			return nil, fmt.Errorf("the start of %q has changed, but it has positions, which would overrule that: "+
				"pass --drop-positions to read from the new start, or --keep-positions to go on from where it is", c.ID)
		default:
			ids = append(ids, c.ID)
		}
	}
	return ids, nil
}

// Restart returns positions without those of some spouts.
func Restart(positions map[string]Positions, spouts []string) map[string]Positions {
	if len(spouts) == 0 {
		return positions
	}
	left := map[string]Positions{}
	maps.Copy(left, positions)
	for _, id := range spouts {
		left[id] = Positions{Restarted: []byte("1")}
	}
	return left
}
