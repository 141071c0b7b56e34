package fsm

import (
	"encoding/json"

	"github.com/gale/gale/conf"
)

// Secrets is the part of a submission that only its workers may see.
type Secrets struct {
	Topology conf.Topology `json:"topology"`
	Args     []string      `json:"args,omitempty"`
	Source   *conf.Source  `json:"source,omitempty"`
	// Declared is unset in a run that an older gale made.
	Declared Declared `json:"declared,omitzero"`
	// Authority is the token that its workers' certificates derive from. It is the run's own, so the cluster's can change under it.
	Authority string `json:"authority"`
}

// Declared holds the author's own values for those parts of a topology that placement or a rebalance may change.
type Declared struct {
	Config     conf.Config                  `json:"config,omitempty"`
	Components map[string]DeclaredComponent `json:"components"`
	// Inferred means that an older gale described the topology, and these values were taken from what it ran.
	Inferred bool `json:"inferred,omitempty"`
}

// DeclaredComponent is one component's part of Declared.
type DeclaredComponent struct {
	Parallelism int    `json:"parallelism"`
	Tasks       int    `json:"tasks,omitempty"`
	Node        string `json:"node,omitempty"`
}

// Sealer encrypts with the cluster's key. What is sealed under one label opens under no other.
type Sealer interface {
	Seal(plain []byte, label string) []byte
	Fingerprint() string
}

// Unsealer reverses a Sealer.
type Unsealer interface {
	Unseal(sealed []byte, label string) ([]byte, error)
}

// NewRun makes a run that shows nothing of its secrets but the graph and gale's own settings.
func NewRun(id string, code Code, secrets Secrets, sealer Sealer) (Run, error) {
	plain, err := json.Marshal(secrets)
	if err != nil {
		return Run{}, err
	}
	return Run{ID: id, Topology: secrets.Topology.Public(), Code: code, Sealed: sealer.Seal(plain, id), SealedBy: sealer.Fingerprint()}, nil
}

// Secrets opens what NewRun sealed.
func (r Run) Secrets(sealer Unsealer) (secrets Secrets, err error) {
	plain, err := sealer.Unseal(r.Sealed, r.ID)
	if err != nil {
		return secrets, err
	}
	err = json.Unmarshal(plain, &secrets)
	return secrets, err
}
