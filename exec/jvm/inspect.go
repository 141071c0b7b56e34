package jvm

import (
	"context"
	"errors"
	"time"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/jvm/java"
	"github.com/gale/gale/exec/topology"
	"github.com/gale/gale/exec/tuple"
)

// followLogLevels tells the JVM the knob's levels now, and again whenever that is set or a level ends.
func (p *process) followLogLevels(task *topology.Task) {
	knobs, changed := task.Knobs()
	now := time.Now()
	levels, err := java.ParseLogLevels(knobs[conf.LogLevelsKnob], now)
	if err != nil {
		p.worker.Log().Warn("a part of the knob "+conf.LogLevelsKnob+" is left out", "cause", err)
	}
	var ends <-chan time.Time
	message, soonest := appendNumbers(nil, levelsMessage, uint64(len(levels))), int64(0)
	for logger, l := range levels {
		message = tuple.AppendText(tuple.AppendText(message, logger), l.Level)
		if l.Until != 0 && (soonest == 0 || l.Until < soonest) {
			soonest, ends = l.Until, time.After(time.Unix(l.Until, 0).Sub(now))
		}
	}
	p.control.write(message)
	go func() {
		select {
		case <-p.ended:
			return
		case <-changed:
		case <-ends:
		}
		p.followLogLevels(task)
	}()
}

// Threads returns the stack of each of the JVM's threads.
func (h *host) Threads(ctx context.Context) (string, error) {
	h.mu.Lock()
	p := h.process
	h.mu.Unlock()
	if p == nil {
		return "", errors.New("its JVM has not started")
	}
	answer := make(chan string, 1)
	p.mu.Lock()
	p.wantThreads = append(p.wantThreads, answer)
	p.mu.Unlock()
	p.control.write([]byte{threadsMessage})
	select {
	case text := <-answer:
		return text, nil
	case <-p.ended:
		return "", errors.New("its JVM has ended")
	case <-ctx.Done():
		return "", ctx.Err()
	}
}

func (p *process) tookThreads(text string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, answer := range p.wantThreads {
		answer <- text
	}
	p.wantThreads = nil
}
