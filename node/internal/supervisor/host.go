package supervisor

import (
	"sync"
	"time"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/consensus/fsm"
	"github.com/gale/gale/exec/control"
	"github.com/gale/gale/exec/host"
	"github.com/gale/gale/exec/stats"
)

// maxCall bounds the body of a worker's call, in bytes.
const maxCall = 128 << 20

// host returns the host of one of this node's workers.
func (s *Supervisor) host(run string, worker int) control.Host {
	// A recovered cluster may have forgotten its last commits. It has a new id, so that is part of the run's.
	transactionRun := func(kept fsm.Kept) string { return kept.MarkID() + "-" + s.Cluster }
	node := &host.Node{Log: s.Log, Shards: s.Shards, Supervisor: s, StoreRejected: s.StoreRejected, TransactionRun: transactionRun}
	return node.Host(run, worker)
}

// Directions stops a worker that is not wanted here, and pauses all while the node drains.
func (s *Supervisor) Directions(state *fsm.State, run string, worker int) (host.Directions, <-chan struct{}) {
	s.mu.Lock()
	defer s.mu.Unlock()
	k := key{run, worker}
	d := host.Directions{Paused: closed(s.draining), Stop: s.workers[k] == nil || !s.wants(state, k), Urgent: closed(s.stopping)}
	d.Resend, d.Resending = s.leased(run)
	return d, s.redirected
}

// changeDirections makes a change that alters workers' directions.
func (s *Supervisor) changeDirections(change func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change()
	close(s.redirected)
	s.redirected = make(chan struct{})
}

// Report takes a worker's heartbeat.
func (s *Supervisor) Report(run string, worker int, report stats.Report) error {
	if report.Measures != nil {
		state, _ := s.Log.Watch()
		s.meter.AddChildren(&report)
		s.Record(state.Runs[run], s.Node, &report, s.Concealer(run), time.Now())
		report.Measures = nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	w := s.workers[key{run, worker}]
	if w == nil || !w.running {
		return nil // its orders tell it to stop
	}
	if w.report == nil || w.report.Endpoint != report.Endpoint {
		s.nudge()
	}
	w.report, w.reported, w.heard = &report, true, time.Now()
	return nil
}

// HoldExit keeps a worker among the node's figures, and so its run from ending, until release is called.
func (s *Supervisor) HoldExit(run string, worker int) (release func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	w := s.workers[key{run, worker}]
	if w == nil {
		return func() {}
	}
	w.saving++
	return func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		w.saving--
	}
}

// Concealer returns a function that takes a run's substituted values out of text. If they are unknown, it keeps nothing.
func (s *Supervisor) Concealer(run string) func(string) string {
	open := sync.OnceValues(func() (*conf.Concealer, error) {
		state, _ := s.Log.Watch()
		secrets, err := s.Secrets(state.Runs[run])
		return conf.NewConcealer(secrets.Source.Sensitive()), err
	})
	return func(text string) string {
		if text == "" {
			return ""
		}
		concealer, err := open()
		if err != nil {
			return withheld
		}
		return concealer.Replace(text)
	}
}
