package conf

// Baseline is how a version was doing when a swap began. Its successor is not blamed for doing as badly.
type Baseline struct {
	// Failing has, by component, the share of its tuples that it failed or rejected, unless that is 0.
	Failing map[string]float64 `json:"failing,omitempty"`
	// Crashing means that its workers were dying, or its transactions being rolled back.
	Crashing bool `json:"crashing,omitempty"`
}

// TrialResult is what a new version did in a trial that it passed.
type TrialResult struct {
	// Tuples counts those that its spouts emitted. With none there was no trial.
	Tuples uint64 `json:"tuples"`
	// Untried lists the bolts that finished no tuple.
	Untried []string `json:"untried,omitempty"`
	// Excused lists the components that failed nearly all their tuples, as they might have under the old version.
	Excused []string `json:"excused,omitempty"`
}
