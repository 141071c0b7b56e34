package api

import "github.com/gale/gale/conf"

// Autoscaling describes the components of a topology whose parallelism is automatic.
type Autoscaling struct {
	Components []AutoComponent `json:"components"`
	// Changes holds the latest, oldest first.
	Changes []conf.Rescale `json:"changes,omitempty"`
	Failure string         `json:"failure,omitempty"`
}

// AutoComponent is one of those.
type AutoComponent struct {
	ID          string `json:"id"`
	Parallelism int    `json:"parallelism"`
	// LeftAlone says why more executors would not help it, if it could use more.
	LeftAlone string `json:"left_alone,omitempty"`
}
