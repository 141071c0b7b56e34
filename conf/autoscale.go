package conf

import (
	"math"
	"time"
)

// AutoParallelism is the parallelism of a component that the cluster sizes by its load.
const AutoParallelism = math.MinInt32

// Rescale is one change that the cluster has made to an automatic parallelism.
type Rescale struct {
	Time      time.Time `json:"time"`
	Component string    `json:"component"`
	From      int       `json:"from"`
	To        int       `json:"to"`
	Reason    string    `json:"reason"`
	// Rate is the tuples a second that the component was processing.
	Rate float64 `json:"rate"`
	// Reverts means that it takes back a rise which did not help.
	Reverts bool `json:"reverts,omitempty"`
}
