//go:build linux

package main

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/gale/gale/consensus"
	"github.com/gale/gale/consensus/fsm"
	"github.com/gale/gale/exec/store"
	"github.com/gale/gale/node/api"
	"github.com/gale/gale/scripts/campaign/verdict"
)

// checkSavepoints returns nil if the one that must outlast every fault has all its copies.
func (c *cluster) checkSavepoints() error {
	timeline, err := ask(func(ctx context.Context) (api.Timeline, error) {
		return c.members[0].client.Timeline(ctx, verdict.Rewound)
	})
	for _, p := range timeline.Savepoints {
		if p.Label == firstSavepoint && p.Copies < verdict.Copies {
			return fmt.Errorf("the first savepoint has %d copies", p.Copies)
		}
	}
	return err
}

// checkCopies returns nil if enough disks have the code.
func (c *cluster) checkCopies() error {
	copies := map[string]int{}
	for _, n := range c.members {
		for _, path := range filesOf(n, "blobs/[0-9a-f]*") {
			copies["the code "+filepath.Base(path)]++
		}
	}
	for what, count := range copies {
		if count < verdict.Copies {
			return fmt.Errorf("only %d disk(s) have %s", count, what)
		}
	}
	return nil
}

func (c *cluster) tallies(name string, offered int64) (map[int64]verdict.Tally, error) {
	tallies := map[int64]verdict.Tally{}
	for n := range offered {
		key := verdict.KeyOf(n)
		if _, asked := tallies[key]; asked || verdict.IsBad(n) {
			continue
		}
		got, err := ask(func(ctx context.Context) (api.KeyState, error) {
			return c.members[0].client.Get(ctx, name, "count", fmt.Sprint(key))
		})
		var tally verdict.Tally
		if err == nil {
			err = json.Unmarshal(got.State["tally"], &tally)
		}
		if err != nil {
			return nil, fmt.Errorf("the state of key %d: %w", key, err)
		}
		tallies[key] = tally
	}
	return tallies, nil
}

func (c *cluster) rejected(name string) (numbers []int64, err error) {
	listed, err := c.members[0].client.Rejected(context.Background(), name)
	for _, tuple := range listed.Tuples {
		var event verdict.Event
		err = errors.Join(err, json.Unmarshal(tuple.Tuple, &event))
		numbers = append(numbers, event.N)
	}
	return numbers, err
}

func readWindows(path string) (rows []verdict.WindowRow, _ error) {
	text, _ := os.ReadFile(path) // a short campaign closes no window
	for line := range bytes.Lines(text) {
		var row verdict.WindowRow
		if err := json.Unmarshal(line, &row); err != nil {
			return nil, fmt.Errorf("%s has the line %q: %w", path, line, err)
		}
		rows = append(rows, row)
	}
	return rows, nil
}

// retire ends the topologies, and notes what they leave.
func (c *cluster) retire(e *verdict.Evidence) (err error) {
	for _, name := range topologies {
		if err := await(verdict.Patience, func() error { return c.command(c.members[0], "kill", name) }); err != nil {
			return err
		}
	}
	_ = await(verdict.Patience, func() error { // those that stay are evidence
		e.Processes = nil
		for _, n := range c.members {
			e.Processes = append(e.Processes, n.workers()...)
		}
		if len(e.Processes) > 0 {
			return errors.New("workers still run")
		}
		return nil
	})
	for _, n := range c.members {
		held, err := n.memory()
		if err != nil {
			return err
		}
		e.Memory = append(e.Memory, held)
	}
	return await(verdict.Patience, func() (err error) {
		if e.Acked.Rejected, err = c.rejected(verdict.Acked); err == nil {
			e.Exact.Rejected, err = c.rejected(verdict.Exact)
		}
		for _, n := range c.members { // an answer shows that the node has caught up with the leader
			_, listing := ask(n.client.List)
			err = errors.Join(err, listing)
		}
		return err
	})
}

// autopsy stops every node, and reads its disk: the positions and ledgers that its Raft log yields, and its shards.
func (c *cluster) autopsy(e *verdict.Evidence) error {
	for _, n := range c.members {
		n.crash()
	}
	e.Replicas = map[string][]string{}
	var state *fsm.State
	for _, n := range c.members {
		own, err := consensus.Recover(filepath.Join(n.dir, "raft"), n.id, slog.New(slog.DiscardHandler))
		if err != nil {
			return fmt.Errorf("read the log of %s: %w", n, err)
		}
		for _, name := range topologies {
			kept := own.Kept[name]
			text, _ := json.Marshal([]any{kept.Positions, kept.Ledger.Number}) // plain data always encodes
			e.Replicas["the positions of "+name] = append(e.Replicas["the positions of "+name], fmt.Sprintf("%.8x", sha256.Sum256(text)))
		}
		if state == nil || own.Index > state.Index {
			state = own
		}
	}
	for name, outcome := range map[string]*verdict.Outcome{verdict.Acked: &e.Acked, verdict.Exact: &e.Exact} {
		for _, position := range state.Kept[name].Positions["numbers"] {
			n, err := strconv.ParseInt(string(position), 10, 64)
			if err != nil {
				return err
			}
			outcome.Positions = append(outcome.Positions, n)
		}
	}
	for _, n := range c.members {
		db := store.New(filepath.Join(n.dir, "state", "db"), false)
		for part := range state.Parts() {
			for index, shard := range part.Ledger.Shards {
				name, digest := fmt.Sprint("shard ", index, " of ", part.Store), sha256.New()
				copies := e.Replicas[name]
				if slices.Contains(shard.Holders, n.id) {
					if err := db.Export(store.Copy{Store: part.Store, Shard: index}, part.Ledger, digest); err != nil {
						return fmt.Errorf("read %s on %s: %w", name, n, err)
					}
					copies = append(copies, fmt.Sprintf("%.8x", digest.Sum(nil)))
				}
				e.Replicas[name] = copies // even if it has none, so that that is noticed
			}
		}
		if err := db.Close(); err != nil {
			return err
		}
	}
	return nil
}
