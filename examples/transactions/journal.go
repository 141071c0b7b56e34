package main

import (
	"context"
	"io"
	"math/rand/v2"
	"strconv"

	"github.com/gale/gale/exec/topology"
)

// journal stands for a log that can be read from any offset. Seek and Positions are all that make a spout rewindable.
// In transactions each tuple is acked at once, so its position is simply the next offset.
type journal struct{ next, length uint64 }

func transferAt(offset uint64) Transfer {
	random := rand.NewPCG(offset, 0).Uint64()
	return Transfer{Account: []string{"ada", "bo", "cy"}[random%3], Cents: int64(random>>8%20_001) - 10_000}
}

func (j *journal) Seek(saved topology.Positions) (err error) {
	if position, ok := saved["journal"]; ok {
		j.next, err = strconv.ParseUint(string(position), 10, 64)
	}
	return err
}

func (j *journal) Positions() topology.Positions {
	return topology.Positions{"journal": strconv.AppendUint(nil, j.next, 10)}
}

func (j *journal) Next(_ context.Context, out *topology.SpoutOut[Transfer]) error {
	if j.next == j.length {
		return io.EOF
	}
	out.Emit(j.next, transferAt(j.next))
	j.next++
	return nil
}

func (*journal) Ack(uint64)  {}
func (*journal) Fail(uint64) {}
