package fsm

import (
	"slices"
	"time"
)

// MaxVersions is how many versions a name's history holds.
const MaxVersions = 10

// Stamp names a version. The runs that a rebalance, a rewind, a renewal or a restore makes carry it on.
type Stamp struct {
	// Run is the version's first run.
	Run    string `json:"run"`
	Number int    `json:"number"`
	// Hash is keyed, and so gives nothing of the code or config away.
	Hash string `json:"hash"`
	// RollsBackTo is the number of the version that it is a copy of, if a rollback made it.
	RollsBackTo int `json:"rolls_back_to,omitempty"`
	// By names the token that made it.
	By string `json:"by,omitempty"`
}

// Version is what a submit or a swap brought, with all that is needed to run it again.
// An older daemon records none, so no command may be refused on account of one.
type Version struct {
	Stamp
	Time time.Time `json:"time"`
	// Code, Home, Sealed and SealedBy are those of its first run.
	Code     Code   `json:"code"`
	Home     string `json:"home,omitempty"`
	Sealed   []byte `json:"sealed"`
	SealedBy string `json:"sealed_by"`
	// Ran means that it has been in service. Failure says why it never was.
	Ran     bool   `json:"ran,omitempty"`
	Failure string `json:"failure,omitempty"`
}

// Secrets opens those of its first run.
func (v Version) Secrets(sealer Unsealer) (Secrets, error) {
	return Run{ID: v.Run, Sealed: v.Sealed}.Secrets(sealer)
}

func versionFrom(run Run, stamp Stamp) Version {
	return Version{Stamp: stamp, Time: run.Submitted, Code: run.Code, Home: run.Home, Sealed: run.Sealed, SealedBy: run.SealedBy}
}

// StampOf returns a run's stamp. One that an older gale made has none, and counts as the next version.
// It is not recorded when its commands are replayed, so that a log and a snapshot of that gale give the same history.
func (s *State) StampOf(run Run) Stamp {
	if run.Stamp.Number > 0 {
		return run.Stamp
	}
	return Stamp{Run: run.ID, Number: nextNumber(s.Versions[run.Topology.Name]), Hash: run.ID}
}

// History returns the versions of a name, oldest first.
func (s *State) History(name string) []Version {
	run, running := s.Named(name)
	if !running || run.Stamp.Number > 0 {
		return s.Versions[name]
	}
	v := versionFrom(run, s.StampOf(run))
	v.Ran = run.Phase != Starting && run.Failure == ""
	return append(slices.Clone(s.Versions[name]), v)
}

// NextVersion returns the number that a name's next version will have, unless another comes first.
func (s *State) NextVersion(name string) int { return nextNumber(s.History(name)) }

func nextNumber(versions []Version) int {
	if len(versions) == 0 {
		return 1
	}
	return versions[len(versions)-1].Number + 1
}

// RollbackTargets returns the last version to have run, and the last before that which ran and differs from it. Either may be zero.
func RollbackTargets(versions []Version) (latest, previous Version) {
	for _, v := range slices.Backward(versions) {
		switch {
		case !v.Ran:
		case latest.Number == 0:
			latest = v
		case v.Hash != latest.Hash:
			return latest, v
		}
	}
	return latest, previous
}

// stampIncumbent records the version of a run that an older gale made.
func (s *State) stampIncumbent(name string) {
	if run, running := s.Named(name); running && run.Stamp.Number == 0 {
		history := s.History(name)
		run.Stamp = s.StampOf(run)
		s.Runs, s.Versions = with(s.Runs, run.ID, run), with(s.Versions, name, history)
	}
}

// recordVersion adds the version of a run that is about to start, if that is its first.
// The oldest make way, but for the two that a rollback goes between.
func (s *State) recordVersion(run *Run) {
	if run.Stamp.Number == 0 {
		return
	}
	name := run.Topology.Name
	s.stampIncumbent(name)
	if run.Stamp.Run != run.ID {
		return
	}
	run.Stamp.Number = max(run.Stamp.Number, s.NextVersion(name))
	versions := append(slices.Clone(s.Versions[name]), versionFrom(*run, run.Stamp))
	latest, previous := RollbackTargets(versions)
	for len(versions) > MaxVersions {
		i := slices.IndexFunc(versions, func(v Version) bool { return v.Run != latest.Run && v.Run != previous.Run })
		versions = slices.Delete(versions, i, i+1)
	}
	s.Versions = with(s.Versions, name, versions)
}

func (s *State) editVersion(name, firstRun string, edit func(*Version)) {
	if i := slices.IndexFunc(s.Versions[name], func(v Version) bool { return v.Run == firstRun }); i >= 0 {
		versions := slices.Clone(s.Versions[name])
		edit(&versions[i])
		s.Versions = with(s.Versions, name, versions)
	}
}

// Blobs returns the hashes of all code that is to be kept. Each is true if a run needs it, and false if only a rollback or a Release would.
func (s *State) Blobs() map[string]bool {
	hashes := map[string]bool{}
	for _, v := range s.SealedVersions() {
		for _, hash := range v.Code.Blobs() {
			hashes[hash] = false
		}
	}
	for _, run := range s.Runs {
		for _, hash := range run.Code.Blobs() {
			hashes[hash] = true
		}
	}
	return hashes
}
