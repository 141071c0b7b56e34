// Package round holds the files in which a contestant reports one round. The JVM peers write the same ones.
package round

import (
	"encoding/json"
	"path/filepath"
	"time"

	"github.com/google/renameio/v2"
)

// Source is what the spout saw. It is in source.json.
type Source struct {
	// Total counts every line emitted; Measured only those after the warm-up, which took Took.
	Total    int64         `json:"total"`
	Failed   int64         `json:"failed"`
	Measured int64         `json:"measured"`
	Took     time.Duration `json:"took"`
	// P50 and P99 run from when a line was due to its ack, in a round with a set rate.
	P50 time.Duration `json:"p50"`
	P99 time.Duration `json:"p99"`
}

// Tally is what one counting task saw. Each is in a tally-N.json.
type Tally struct {
	Worker int `json:"worker"`
	// First is when its first tuple came, in Unix nanoseconds.
	First  int64            `json:"first"`
	Counts map[string]int64 `json:"counts"`
}

// Write makes a file appear whole.
func Write(folder, name string, result any) error {
	encoded, err := json.Marshal(result)
	if err != nil {
		return err
	}
	return renameio.WriteFile(filepath.Join(folder, name+".json"), encoded, 0o600)
}
