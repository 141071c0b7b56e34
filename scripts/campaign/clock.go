//go:build linux

package main

import (
	"encoding/binary"
	"errors"
	"log"
	"math/rand/v2"
	"os"
	"time"
)

// clockVariable names a file with the nanoseconds by which a node's wall clock is wrong. Only programs that scripts/chaos has built heed it.
const clockVariable = "CAMPAIGN_CLOCK"

func (n *node) clockFile() string { return n.dir + ".clock" }

// setClock writes in place, since the node's processes have mapped the file.
func (n *node) setClock(wrongBy time.Duration) error {
	file, err := os.OpenFile(n.clockFile(), os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	return errors.Join(binary.Write(file, binary.NativeEndian, wrongBy), file.Close())
}

// jumpClock moves it by a second to two years, in either direction, and back when it is healed.
func jumpClock(c *cluster, n *node, dice *rand.Rand) (func() error, error) {
	if !c.clocks {
		return nil, errNoTarget
	}
	by := time.Second << dice.IntN(27) * time.Duration(1-2*dice.IntN(2))
	log.Printf("  the clock jumps by %s", by)
	return func() error { return n.setClock(0) }, n.setClock(by)
}

// driftClock has it run up to twice as fast, or stand still, and leaves it as wrong as it then is.
func driftClock(c *cluster, n *node, dice *rand.Rand) (func() error, error) {
	if !c.clocks {
		return nil, errNoTarget
	}
	began, gain := time.Now(), 2*dice.Float64()-1
	return repeating(func() error { return n.setClock(time.Duration(gain * float64(time.Since(began)))) }), nil
}
