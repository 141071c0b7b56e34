package trial

import (
	"strings"
	"testing"
	"time"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/stats"
)

func pipeline(guarantee conf.Guarantee, bolt string) *conf.Topology {
	return &conf.Topology{Config: conf.Config{conf.KeyGuarantee: string(guarantee)},
		Components: []conf.Component{{ID: "in", Kind: conf.Spout}, {ID: bolt, Kind: conf.Bolt}, {ID: "rare", Kind: conf.Bolt}}}
}

func worker(spout, bolt stats.Counts) stats.WorkerFigures {
	return stats.WorkerFigures{Worker: 1, Report: &stats.Report{Tasks: []stats.TaskReport{
		{Component: "in", State: stats.TaskRunning, Counts: spout},
		{Component: "parse", State: stats.TaskRunning, Counts: bolt, LastError: &stats.TaskError{Message: "no such field"}},
	}}}
}

func failProbe(o *Observation) { o.Workers[0].Report.Tasks[1].ProbeFailed = true }

func TestVerdicts(t *testing.T) {
	type counts = stats.Counts
	for name, c := range map[string]struct {
		spout, bolt counts
		old         float64
		change      func(*Observation)
		failure     string
		by          time.Duration
	}{
		"no tuple":                          {by: quietLimit},
		"all pass":                          {spout: counts{Emitted: 50}, bolt: counts{Acked: 50}, by: time.Second},
		"half are bad, after five attempts": {spout: counts{Emitted: 100}, bolt: counts{Acked: 50, Failed: 200, Rejected: 50}, by: time.Second},
		"a flood of rejections":             {spout: counts{Emitted: 5000}, bolt: counts{Acked: 20, Rejected: 4980}, failure: "no such field"},
		"all fail":                          {spout: counts{Emitted: 10}, bolt: counts{Failed: 10}, failure: `"parse" got no tuple through`, by: grace},
		"the only tuple is bad":             {spout: counts{Emitted: 1}, bolt: counts{Rejected: 1}, failure: "rejected 1", by: limit},
		"it is bad, as a third were before": {spout: counts{Emitted: 1}, bolt: counts{Rejected: 1}, old: 0.3, by: limit},
		"the old one failed them too":       {spout: counts{Emitted: 5000}, bolt: counts{Rejected: 5000}, old: 1, by: time.Second},
		"a spout that panics":               {spout: counts{Restarts: 9}, failure: "restarted 9 times", by: grace},
		"a worker that dies": {failure: "worker 1 crashed: exit status 3", by: time.Second, change: func(o *Observation) {
			o.Workers[0].Restarts, o.Workers[0].LastError = int(o.Elapsed/time.Second), "exit status 3"
		}},
		"a sink that its server refuses": {failure: `"parse" cannot use its server: no such field`, change: failProbe},
		"it refused the old one too":     {spout: counts{Emitted: 50}, bolt: counts{Acked: 50}, old: 1, by: time.Second, change: failProbe},
		"it died only before the trial":  {by: quietLimit, change: func(o *Observation) { o.Workers[0].Restarts = 1 }},
		"no transaction ever ends": {spout: counts{Emitted: 9}, bolt: counts{Acked: 9}, failure: "cannot prepare", by: limit, change: func(o *Observation) {
			o.RollBacks, o.Cause, o.Workers[0].Report.AwaitsVerdict = 4, "cannot prepare", false
		}},
		"a silent node": {by: limit, change: func(o *Observation) { o.Complete, o.Workers = false, nil }},
	} {
		var judge Judge
		var verdict Verdict
		o := Observation{Topology: pipeline(conf.ExactlyOnce, "parse"), Baseline: conf.Baseline{Failing: map[string]float64{"parse": c.old}}}
		for look := uint64(0); verdict == (Verdict{}) && o.Elapsed <= limit; look++ {
			o.Elapsed, o.Complete, o.Workers = time.Duration(look)*100*time.Millisecond, true, []stats.WorkerFigures{worker(c.spout, c.bolt)}
			if o.Workers[0].Report.Sequence, o.Workers[0].Report.AwaitsVerdict = look, c.spout.Emitted > 0; c.change != nil {
				c.change(&o)
			}
			verdict = judge.Look(o)
		}
		if (verdict.Passed != nil) != (c.failure == "") || !strings.Contains(verdict.Failure, c.failure) || o.Elapsed > c.by || o.Elapsed <= c.by-time.Second {
			t.Errorf("%s: after %s the verdict is %+v", name, o.Elapsed, verdict)
		} else if verdict.Passed != nil && verdict.Passed.Tuples != c.spout.Emitted {
			t.Errorf("%s: it passed with %+v", name, verdict.Passed)
		}
	}
}

func TestTheBaselineIsRecentAndFollowsARenamedBolt(t *testing.T) {
	old := pipeline(conf.AtLeastOnce, "parse")
	workers := []stats.WorkerFigures{worker(stats.Counts{Emitted: 1000}, stats.Counts{Acked: 900, Rejected: 100})}
	if b := BaselineOf(old, old, workers, nil, false); len(b.Failing) != 1 || b.Failing["parse"] != 0.1 {
		t.Errorf("with no recent tuple it is %+v", b)
	}
	recent := stats.Recent{"parse": {Sums: map[stats.Figure]float64{stats.SetAside: 10}}}
	if b := BaselineOf(old, pipeline(conf.AtLeastOnce, "read"), workers, recent, false); len(b.Failing) != 1 || b.Failing["read"] != 1 {
		t.Errorf("it is %+v", b)
	}
}
