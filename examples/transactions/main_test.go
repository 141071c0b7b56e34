package main

import (
	"maps"
	"path/filepath"
	"testing"

	"github.com/gale/gale/exec/topologytest"
)

func TestARollbackChangesNoBalanceAndNoStatement(t *testing.T) {
	const transfers = 5000
	balances, overdrafts := map[string]int64{}, map[string]int{}
	for offset := range uint64(transfers) {
		transfer := transferAt(offset)
		before := balances[transfer.Account]
		if balances[transfer.Account] += transfer.Cents; before >= 0 && balances[transfer.Account] < 0 {
			overdrafts[transfer.Account]++
		}
	}
	path := filepath.Join(t.TempDir(), "statement.json")
	topologytest.Run(t, build(transfers, path), func(t *testing.T, c *topologytest.Cluster) {
		c.RollBack()
		c.WaitEnded()
		c.KillWorker(1)
		c.WaitEnded()
		if got, _ := topologytest.ValueOf(c, "book", balance, "ada"); got != balances["ada"] {
			t.Errorf("the balance is %d, want %d", got, balances["ada"])
		}
		if got, err := readStatement(path); err != nil || len(overdrafts) == 0 || !maps.Equal(got.Overdrafts, overdrafts) {
			t.Errorf("the statement has %v, want %v: %v", got.Overdrafts, overdrafts, err)
		}
	})
}
