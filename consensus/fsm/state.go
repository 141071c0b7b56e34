// Package fsm is the cluster's replicated state and the commands that change it.
// It reads no clock and does no I/O, so every node computes the same state from the same log.
package fsm

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/gale/gale/conf"
)

// State is the whole of the cluster's intent. Once published it never changes:
// a command copies what it alters, so readers and snapshots need no lock.
type State struct {
	// Index is the log index of the last command.
	Index uint64          `json:"index"`
	Nodes map[string]Node `json:"nodes"`
	// Removed holds the ids of nodes that may never return.
	Removed map[string]bool `json:"removed,omitempty"`
	// Rotation is the latest change of the token.
	Rotation Rotation `json:"rotation,omitzero"`
	// Tokens and Revoked are keyed by digest, and end with the cluster's token.
	Tokens  map[string]Token `json:"tokens,omitempty"`
	Revoked map[string]bool  `json:"revoked,omitempty"`
	// Secrets is keyed by name.
	Secrets map[string]Secret `json:"secrets,omitempty"`
	// Runs is keyed by run id, and Kept by topology name.
	Runs map[string]Run  `json:"runs"`
	Kept map[string]Kept `json:"kept"`
	// Versions is keyed by topology name. Read it with History.
	Versions map[string][]Version `json:"versions,omitempty"`
	// Releases is keyed by Release.Key.
	Releases map[string]Release `json:"releases,omitempty"`
	// Savepoints holds those of all names, oldest first.
	Savepoints []Savepoint `json:"savepoints,omitempty"`
	// Ended holds the latest runs to end, oldest first.
	Ended []Ending `json:"ended"`

	draft draft
}

// maxEnded is how many endings are remembered: far more than can pass while one command is retried.
const maxEnded = 128

// Node is what a node has said about itself.
type Node struct {
	ID      string `json:"id"`
	Address string `json:"address"`
	// Platform is GOOS/GOARCH.
	Platform string            `json:"platform"`
	Labels   map[string]string `json:"labels,omitempty"`
	Capacity conf.Resources    `json:"capacity,omitzero"`
	// WorkDir holds a folder for each topology name, where relative data paths lead.
	WorkDir string `json:"work_dir"`
	// Trouble says why it cannot do its work for now, such as a full disk.
	Trouble string `json:"trouble,omitempty"`
	// Drained is the operator's word, not the node's: it is to run nothing. Switched is the index of the last Drain.
	Drained  bool   `json:"drained,omitempty"`
	Switched uint64 `json:"switched,omitempty"`
}

// Phase is where a run is in its life.
type Phase string

// The phases, in order. A run may skip some. It goes back only when a swap is called off, or its successor fails its Trial.
const (
	// Starting runs have workers whose spouts do not emit yet.
	Starting Phase = "starting"
	// Standby runs are ready, and wait for the run that they replace to end.
	Standby Phase = "standby"
	// Active runs are in service. Their spouts emit unless the run is Inactive.
	Active Phase = "active"
	// Draining runs were killed or are being replaced, and finish the tuples in flight.
	Draining Phase = "draining"
	// Stopping runs wait for their workers to exit.
	Stopping Phase = "stopping"
	// Reserved runs have no workers, and start again if their successor fails its Trial. Meanwhile they are its successor in turn.
	Reserved Phase = "reserved"
)

// Run is one set of workers for a version of a topology, from its submit or swap to its end.
type Run struct {
	ID string `json:"id"`
	// Origin is the id of the submitted run that this one descends from by swaps. An operator's commands
	// name it, so that they reach whichever version is in service, and never a later submit of the name.
	Origin string `json:"origin"`
	// Stamp names its version. Read it with StampOf.
	Stamp Stamp `json:"stamp,omitzero"`
	// Replaces is the run that is in service until this one takes over, and is empty from then on.
	Replaces string `json:"replaces,omitempty"`
	// DropsPositions lets it take over without a spout whose positions are kept.
	DropsPositions bool `json:"drops_positions,omitempty"`
	// Restarts lists the spouts whose positions it drops as it starts or takes over, because their start has changed.
	Restarts []string `json:"restarts,omitempty"`
	// Automatic means that the leader began its swap, to follow the nodes or the load. RenewalFailure is why the last such successor did not start.
	Automatic      bool   `json:"automatic,omitempty"`
	RenewalFailure string `json:"setback,omitempty"`
	// Rescales holds the latest changes of an automatic parallelism, which each swap passes on.
	Rescales []conf.Rescale `json:"rescales,omitempty"`
	// DropsState lets it start or take over with a bolt that cannot read the state which is kept.
	DropsState bool `json:"drops_state,omitempty"`
	// DropsOwed drops what is owed by the components that it lacks, even if it never commits.
	// It is apart from DropsState so that commands already in the log replay as they first did.
	DropsOwed bool `json:"drops_owed,omitempty"`
	// ChecksOwed has its swap called off if the run that it replaces would stop with output that this one cannot write.
	// It is part of the command so that swaps already in the log replay as they first did.
	ChecksOwed bool `json:"checks_owed,omitempty"`
	// Rewind, if set, is carried out in the step in which it takes over.
	Rewind *Rewind `json:"rewind,omitempty"`
	// Trial, if set, is one that it must pass once it has taken over.
	Trial *Trial `json:"trial,omitempty"`
	// Home is the node that components with local paths and no placement are pinned to.
	Home string `json:"home,omitempty"`
	// Topology has only the public part of each config. Sealed holds the run's Secrets.
	Topology conf.Topology `json:"topology"`
	Sealed   []byte        `json:"sealed"`
	// SealedBy is the fingerprint of the token that opens Sealed.
	SealedBy  string    `json:"sealed_by"`
	Code      Code      `json:"code"`
	Submitted time.Time `json:"submitted"`
	// Resumed means that it found positions kept under its name.
	Resumed bool `json:"resumed,omitempty"`

	Phase Phase `json:"phase"`
	// PhaseIndex is the index of the command that set the phase.
	PhaseIndex uint64 `json:"phase_index"`
	// Inactive holds its spouts back. Switched is the index of the last SetActive.
	Inactive bool   `json:"inactive,omitempty"`
	Switched uint64 `json:"switched,omitempty"`
	// Settling holds its spouts back, so that tasks move with no tuple in flight.
	Settling bool `json:"settling,omitempty"`
	// Wait is the longest that it may drain or, until it takes over, that the run it replaces may.
	// Purge discards what is kept when it ends.
	Wait  time.Duration `json:"wait,omitempty"`
	Purge bool          `json:"purge,omitempty"`
	// Failure says why it did not start. Drained means that no tuple was in flight when it stopped.
	Failure string `json:"failure,omitempty"`
	Drained bool   `json:"drained,omitempty"`

	Assignment conf.Assignment       `json:"assignment"`
	Endpoints  map[int]conf.Endpoint `json:"endpoints,omitempty"`
	// Attempt is set for a topology in transactions.
	Attempt Attempt `json:"attempt,omitzero"`
	// Saved holds the index of each task's last SavePositions.
	Saved map[int]uint64 `json:"saved,omitempty"`
	// Wrote holds the index of each task's last Write.
	Wrote map[int]uint64 `json:"wrote,omitempty"`
}

// Emits reports whether the run's spouts should be emitting. It is true of at most one run of a name.
func (r Run) Emits() bool { return r.Phase == Active && !r.Inactive && !r.Settling }

// Status is the run's phase as users see it.
func (r Run) Status() string {
	if r.Phase == Active && r.Inactive {
		return "inactive"
	}
	return string(r.Phase)
}

// Code names a run's blobs by hash: a program for each platform, or the archive of a topology file's folder.
type Code struct {
	Programs map[string]string `json:"programs,omitempty"`
	Archive  string            `json:"archive,omitempty"`
}

// Blobs returns every hash that the code names.
func (c Code) Blobs() []string {
	hashes := slices.Sorted(maps.Values(c.Programs))
	if c.Archive != "" {
		hashes = append(hashes, c.Archive)
	}
	return hashes
}

// Kept is what outlives a run under its topology's name.
type Kept struct {
	// Store names the state and the rejected tuples on the nodes' disks. Discarding them is choosing a new one.
	Store string `json:"store"`
	// Rejects and Marks are earlier Stores that a rewind has left in use: see RejectStore and MarkID.
	Rejects string `json:"rejects,omitempty"`
	Marks   string `json:"marks,omitempty"`
	// Positions is keyed by component.
	Positions map[string]conf.Positions `json:"positions,omitempty"`
	Ledger    conf.Ledger               `json:"ledger,omitzero"`
	Starts    conf.Starts               `json:"starts,omitempty"`
	// Rejected is the ledger of the rejected tuples, and Undone what rewinds have taken back of it: see Rejections.
	Rejected conf.Ledger `json:"rejected,omitzero"`
	Undone   []Undone    `json:"undone,omitempty"`
	// Knobs holds what `gale set` has set, and Turned the index at which each was set or reset.
	Knobs  map[string]string `json:"knobs,omitempty"`
	Turned map[string]uint64 `json:"turned,omitempty"`
}

// RejectStore is the id of the rejected tuples, which a rewind does not change.
func (k Kept) RejectStore() string { return cmp.Or(k.Rejects, k.Store) }

// MarkID is what sinks know the transactions by. No number is used twice under it.
func (k Kept) MarkID() string { return cmp.Or(k.Marks, k.Store) }

// Ending is how a run ended.
type Ending struct {
	Run     string `json:"run"`
	Failure string `json:"failure,omitempty"`
	Drained bool   `json:"drained,omitempty"`
	// OnTrial means that it had taken over, and never passed.
	OnTrial bool `json:"on_trial,omitempty"`
}

// Named returns the run that is in service, or is starting or ending, under a name.
func (s *State) Named(name string) (Run, bool) {
	return s.find(func(r Run) bool { return r.Topology.Name == name && r.Replaces == "" })
}

// Incumbent is Named by origin.
func (s *State) Incumbent(origin string) (Run, bool) {
	return s.find(func(r Run) bool { return r.Origin == origin && r.Replaces == "" })
}

// Successor returns the run that is to replace another.
func (s *State) Successor(run string) (Run, bool) {
	return s.find(func(r Run) bool { return r.Replaces == run && run != "" })
}

// find must be given a test that at most one run can pass, or nodes could disagree.
func (s *State) find(test func(Run) bool) (Run, bool) {
	for _, run := range s.Runs {
		if test(run) {
			return run, true
		}
	}
	return Run{}, false
}

// knows reports whether a run is here or has lately ended.
func (s *State) knows(run string) bool {
	_, running := s.Runs[run]
	_, ended := s.Ending(run)
	return running || ended
}

// Ending returns how a recent run ended.
func (s *State) Ending(run string) (Ending, bool) {
	i := slices.IndexFunc(s.Ended, func(e Ending) bool { return e.Run == run })
	if i < 0 {
		return Ending{}, false
	}
	return s.Ended[i], true
}

// with returns a copy of m in which key holds value.
func with[M ~map[K]V, K comparable, V any](m M, key K, value V) M {
	changed := make(M, len(m)+1)
	maps.Copy(changed, m)
	changed[key] = value
	return changed
}

// without returns a copy of m that lacks key.
func without[M ~map[K]V, K comparable, V any](m M, key K) M {
	changed := maps.Clone(m)
	delete(changed, key)
	return changed
}

// ForBackup returns the state without its savepoints, tokens and releases and, unless only is "", with nothing of any other name.
func (s *State) ForBackup(only string) *State {
	part := *s.withoutTrials()
	part.Savepoints, part.Tokens, part.Revoked, part.Releases = nil, nil, nil, nil
	if only != "" {
		part.Runs, part.Kept, part.Ended = maps.Clone(part.Runs), maps.Clone(part.Kept), nil
		maps.DeleteFunc(part.Runs, func(_ string, run Run) bool { return run.Topology.Name != only })
		part.Versions = map[string][]Version{only: s.Versions[only]}
		maps.DeleteFunc(part.Kept, func(name string, _ Kept) bool { return name != only })
	}
	return &part
}
