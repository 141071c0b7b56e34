package integration

import (
	"fmt"
	"path/filepath"
	"slices"
	"testing"

	"github.com/gale/gale/node/api"
)

func (o output) awaitNumbers(count int) {
	o.t.Helper()
	eventually(o.t, func() error {
		if seen, highest := o.numbers(); len(seen) != count || highest != count-1 {
			return fmt.Errorf("%d numbers up to %d have arrived, want %d", len(seen), highest, count)
		}
		return nil
	})
}

func TestStorageOutlivesItsLeaderAndIsInSavepointsAndBackups(t *testing.T) {
	t.Parallel()
	const count = 900
	c := startCluster(t, 3)
	leader, others := c.leader()
	via := others[0]
	out, submitted := submitTest(via, "storing", "-c", fmt.Sprint("count=", count))
	submitted.ok("3 workers")
	via.awaitStatus("storing", func(s api.Status) error {
		if s.Stored == nil {
			return fmt.Errorf("nothing is stored: %+v", s)
		}
		return nil
	})
	out.swap(via, "storing", "storing", "-c", fmt.Sprint("count=", count)).ok()
	leader.crash()
	via.awaitStatus("storing", func(s api.Status) error {
		for shard, holders := range s.Stored.State {
			if len(holders) != 2 || slices.Contains(holders, leader.id) {
				return fmt.Errorf("shard %d is on %v", shard, holders)
			}
		}
		return nil
	})
	out.awaitNumbers(count)
	via.gale("kill", "storing").ok()
	via.gale("savepoint", "storing", "all").ok()
	via.gale("rewind", "storing", "--to", "all", "--allow-duplicates").ok()
	backup := filepath.Join(t.TempDir(), "backup")
	via.gale("backup", backup).ok()
	via.gale("restore", backup, "--as", "copy").ok()
	listed, submitted := submitTest(via, "listing", "--name", "copy")
	submitted.ok()
	listed.awaitNumbers(count)
}

func TestALocalFolderKeepsStorage(t *testing.T) {
	t.Parallel()
	data := filepath.Join(t.TempDir(), "data")
	for _, topology := range []string{"storing", "listing"} {
		out := output{t, t.TempDir()}
		runGale(t, nil, "run", testTopologies(t), "--data-dir", data, "-c", "count=30", "-c", "out="+out.dir, "--", topology).ok()
		out.awaitNumbers(30)
	}
}
