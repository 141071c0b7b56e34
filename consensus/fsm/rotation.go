package fsm

import (
	"maps"
	"slices"
)

// RotationStep is how far a change of the token has got. A step begins only when every node has stored the one before,
// and nodes one step apart still trust each other.
type RotationStep int

// The steps, in order.
const (
	// TrustBoth has nodes accept the new token, and speak as the old.
	TrustBoth RotationStep = iota + 1
	// Reissue has them speak as the new token, and seal with it.
	Reissue
	DropOld
	Rotated
)

// Rotation is a change of the cluster's token. From and To are fingerprints.
type Rotation struct {
	From string `json:"from"`
	To   string `json:"to"`
	// Sealed is the new token, sealed by the old under the label To. It is erased at the end.
	Sealed []byte       `json:"sealed,omitempty"`
	Step   RotationStep `json:"step"`
	// Confirmed holds the nodes that have carried out Step.
	Confirmed map[string]bool `json:"confirmed,omitempty"`
}

// UnderWay reports whether some node may still trust two tokens.
func (r Rotation) UnderWay() bool { return r.Step != 0 && r.Step != Rotated }

// Unconfirmed lists the nodes that the rotation's step waits for.
func (s *State) Unconfirmed() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(s.Nodes)), func(id string) bool { return s.Rotation.Confirmed[id] })
}

// Rotate begins a Rotation.
type Rotate struct {
	From   string `json:"from"`
	To     string `json:"to"`
	Sealed []byte `json:"sealed"`
}

func (c Rotate) apply(s *State) error {
	switch r := s.Rotation; {
	case r.To == c.To:
		return nil
	case r.UnderWay() || r.Step == Rotated && r.To != c.From:
		return refuse("the token is already being changed; `gale token` on a node prints the one that holds")
	}
	s.Rotation = Rotation{From: c.From, To: c.To, Sealed: c.Sealed, Step: TrustBoth}
	return nil
}

// Confirm says that a node has carried out a step of the rotation, durably.
type Confirm struct {
	Node string       `json:"node"`
	To   string       `json:"to"`
	Step RotationStep `json:"step"`
}

func (c Confirm) apply(s *State) error {
	if s.Rotation.To != c.To || s.Rotation.Step != c.Step {
		return nil
	}
	if c.Step == Reissue && slices.ContainsFunc(slices.Collect(maps.Values(s.Runs)), func(r Run) bool { return r.SealedBy != c.To }) {
		return refuse("a topology's secrets are still sealed by the old token")
	}
	if c.Step == Reissue && slices.ContainsFunc(slices.Collect(maps.Values(s.Secrets)), func(v Secret) bool { return v.SealedBy != c.To }) {
		return refuse("a secret is still sealed by the old token")
	}
	s.Rotation.Confirmed = with(s.Rotation.Confirmed, c.Node, true)
	s.advanceRotation()
	return nil
}

func (s *State) advanceRotation() {
	if r := &s.Rotation; r.UnderWay() && len(s.Unconfirmed()) == 0 {
		if r.Step, r.Confirmed = r.Step+1, nil; r.Step == Rotated {
			r.Sealed, s.Tokens, s.Revoked = nil, nil, nil
		}
	}
}

// Reseal replaces the secrets of a run, and of the version that it began, with the same, sealed by the new token.
type Reseal struct {
	Run      string `json:"run"`
	Sealed   []byte `json:"sealed"`
	SealedBy string `json:"sealed_by"`
}

func (c Reseal) apply(s *State) error {
	if s.Rotation.Step != Reissue || s.Rotation.To != c.SealedBy {
		return nil
	}
	for name := range s.Versions {
		s.editVersion(name, c.Run, func(v *Version) { v.Sealed, v.SealedBy = c.Sealed, c.SealedBy })
	}
	for key, r := range s.Releases {
		if r.Version.Run == c.Run {
			r.Version.Sealed, r.Version.SealedBy = c.Sealed, c.SealedBy
			s.Releases = with(s.Releases, key, r)
		}
	}
	if run, ok := s.Runs[c.Run]; ok {
		run.Sealed, run.SealedBy = c.Sealed, c.SealedBy
		s.Runs = with(s.Runs, run.ID, run)
	}
	return nil
}

// checkSeal refuses what was sealed before the token changed, since soon no node could open it.
func (s *State) checkSeal(sealedBy string) error {
	if s.Rotation.Step >= Reissue && sealedBy != s.Rotation.To {
		return refuse("the cluster's token changed meanwhile; try again with the new one")
	}
	return nil
}
