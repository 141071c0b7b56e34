//go:build linux

package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"time"

	"github.com/gale/gale/scripts/internal/tun"
)

// A distant link is made in a network namespace of its own, so it needs root. The node binds near and
// advertises far, and a tunnel device turns each packet for far round, late or never.
const (
	behindLinkFlag = "behind-link"
	near, far      = "10.77.0.1", "10.77.0.2"
	// oneWay makes a round trip of 20 ms.
	oneWay = 10 * time.Millisecond
)

var (
	behindDelay = behindLink("gale with a 20 ms round trip", "0")
	behindLoss  = behindLink("gale with that and 1% loss each way", "0.01")
)

// behindLink runs this program again, in a new namespace, for one round of the word count on two workers.
func behindLink(name, loss string) *contestant {
	return &contestant{name: name, run: func(b *bench, t *trial) (s sample, err error) {
		cmd := exec.CommandContext(t.ctx, "unshare", "--net", os.Args[0], "--seconds", fmt.Sprint(b.seconds), "--"+behindLinkFlag, loss)
		cmd.Stderr, cmd.Cancel = os.Stderr, func() error { return cmd.Process.Signal(os.Interrupt) }
		output, err := cmd.Output()
		if err == nil {
			err = json.Unmarshal(output, &s)
		}
		return s, err
	}}
}

func (b *bench) runBehindLink(lossText string) error {
	var loss float64
	if _, err := fmt.Sscan(lossText, &loss); err != nil {
		return err
	}
	tunnel, err := tun.Open("link0")
	if err != nil {
		return err
	}
	err = errors.Join(call(b.ctx, "ip", "link", "set", "lo", "up"),
		call(b.ctx, "ip", "link", "set", "link0", "up", "txqueuelen", "10000"),
		call(b.ctx, "ip", "address", "add", near, "peer", far, "dev", "link0"))
	if err != nil {
		return err
	}
	go turnRound(tunnel, loss)
	// The rate is taken at the spout, so the windows must have filled before it is.
	j := job{name: "wordcount", flags: []string{"-warm", "15"}, steered: true}
	s, err := b.play(onNode("", j, 1, 2, "--bind", near+":18700", "--advertise", far+":18700"))
	if err != nil {
		return err
	}
	return json.NewEncoder(os.Stdout).Encode(s)
}

// turnRound swaps each IPv4 packet's addresses, which leaves its checksums right.
func turnRound(tunnel *os.File, loss float64) {
	type packet struct {
		data []byte
		due  time.Time
	}
	line := make(chan packet, 1<<16)
	defer close(line)
	go func() {
		for p := range line {
			time.Sleep(time.Until(p.due))
			_, _ = tunnel.Write(p.data) // one more loss
		}
	}()
	for {
		data := make([]byte, 1500)
		n, err := tunnel.Read(data)
		if err != nil {
			return
		}
		if data[0]>>4 == 4 && rand.Float64() >= loss {
			source, destination := (*[4]byte)(data[12:]), (*[4]byte)(data[16:])
			*source, *destination = *destination, *source
			line <- packet{data[:n], time.Now().Add(oneWay)}
		}
	}
}
