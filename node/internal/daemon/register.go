package daemon

import (
	"context"
	"fmt"
	"syscall"
	"time"

	"github.com/gale/gale/consensus"
	"github.com/gale/gale/consensus/fsm"
	"github.com/gale/gale/node/internal/supervisor"
)

const (
	registerInterval = time.Second
	// A disk counts as full below lowSpace, while Raft still has room, and until it has twice that again.
	lowSpace = 16 << 20
)

// register tells the cluster of this node, which also brings the node's state up to date. It fails only if ctx ends.
func (d *daemon) register(ctx context.Context, log *consensus.Log) bool {
	for {
		err := log.Propose(ctx, d.registration(d.diskTrouble(false)))
		if err == nil || ctx.Err() != nil {
			return err == nil
		}
		d.logger.Warn("not ready", "error", err)
		select {
		case <-ctx.Done():
		case <-time.After(registerInterval):
		}
	}
}

func (d *daemon) registration(trouble string) fsm.Register {
	return fsm.Register{Node: fsm.Node{
		ID: d.folder.Node, Address: d.advertise, Platform: supervisor.Platform, Labels: d.config.Labels,
		WorkDir: supervisor.WorkDir(d.folder.dir), Trouble: trouble, Capacity: d.config.Capacity,
	}}
}

// watchDisk keeps the cluster told whether this node's disk is full, until ctx ends.
// A proposal reaches the leader even when this node cannot store the log.
func (d *daemon) watchDisk(ctx context.Context, log *consensus.Log) {
	var trouble string
	for unsure := false; ; {
		select {
		case <-ctx.Done():
			return
		case <-time.After(registerInterval):
		}
		was := trouble
		if trouble = d.diskTrouble(was != ""); trouble != was && trouble != "" {
			d.logger.Error(trouble)
		} else if trouble != was {
			d.logger.Info("the disk has room again")
		}
		if unsure || log.State().Nodes[d.folder.Node].Trouble != trouble {
			unsure = log.Propose(ctx, d.registration(trouble)) != nil
		}
	}
}

func (d *daemon) diskTrouble(wasFull bool) string {
	var disk syscall.Statfs_t
	if err := syscall.Statfs(d.folder.dir, &disk); err != nil || disk.Blocks == 0 { // some file systems do not say
		return ""
	}
	if free := disk.Bavail * uint64(disk.Bsize); free >= 2*lowSpace || free >= lowSpace && !wasFull {
		return ""
	}
	return fmt.Sprintf("the disk of %s is full; the node goes back to work when %d MiB are free", d.folder.dir, 2*lowSpace>>20)
}
