package figures

import (
	"maps"
	"math"
	"time"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/consensus/fsm"
	"github.com/gale/gale/exec/stats"
	"github.com/gale/gale/node/api"
)

// lagStands is how long a task's last lag is taken for the whole of it. Its source may grow unseen, so later it is a lower bound.
const lagStands = 15 * time.Second

// taskLag is the last that one of a spout's tasks has told. It stands while the task restarts, moves or is swapped,
// since nothing gets done meanwhile.
type taskLag struct {
	Records float64 `json:"records"`
	Bytes   float64 `json:"bytes"`
	Unknown bool    `json:"unknown,omitempty"`
	// Age is set in a snapshot, and told in a store.
	Age  time.Duration `json:"age"`
	told time.Time
}

// lags is by a task's index, which a swap keeps.
type lags map[int]taskLag

// note takes a heartbeat's measure, and returns the lag that now stands.
func (ls *lags) note(m stats.Measure, now time.Time) taskLag {
	if records, told := m.Levels[stats.LagRecords]; told {
		ls.keep(m.Index, taskLag{Records: records, Bytes: m.Levels[stats.LagBytes], Unknown: m.Levels[stats.LagUnknown] > 0, told: now})
	}
	return (*ls)[m.Index]
}

func (ls *lags) keep(index int, lag taskLag) {
	if *ls == nil {
		*ls = lags{}
	}
	(*ls)[index] = lag
}

func (ls lags) asOf(now time.Time) lags {
	aged := maps.Clone(ls)
	for index, lag := range aged {
		lag.Age = now.Sub(lag.told)
		aged[index] = lag
	}
	return aged
}

// merge keeps the latest of each task. The other's are older by age.
func (ls *lags) merge(other lags, age time.Duration) {
	for index, lag := range other {
		lag.Age += age
		if known, found := (*ls)[index]; !found || lag.Age < known.Age {
			ls.keep(index, lag)
		}
	}
}

// resolveLags sets each spout's levels of lag in a merged snapshot. Inputs that have committed while they wait at a slow
// or failing bolt count for the busiest spout that feeds it, and that bolt then sets the pace.
func (p *snapshot) resolveLags(run fsm.Run) {
	t := &run.Topology
	for i := range t.Components {
		if c := &t.Components[i]; c.Kind == conf.Spout {
			l := entry(&p.Components, c.ID)
			l.addLevels(nil)
			l.Levels[stats.LagRecords], l.Levels[stats.LagBytes], l.Levels[stats.LagUnknown] = 0, 0, 0
			for index := range t.TaskCount(c) {
				lag, told := l.Lags[index]
				if l.addLevels(map[stats.Figure]float64{stats.LagRecords: lag.Records, stats.LagBytes: lag.Bytes}); lag.Unknown || !told || lag.Age > lagStands {
					l.Levels[stats.LagUnknown] = 1
				}
			}
		}
	}
	paces := map[*metrics]float64{}
	for i := range t.Components {
		bolt := p.Components[t.Components[i].ID]
		if bolt == nil || bolt.Levels[stats.Backlog] == 0 {
			continue
		}
		if spout := p.busiestSource(t, &t.Components[i], map[string]bool{}); spout != nil {
			spout.Levels[stats.LagRecords] += bolt.Levels[stats.Backlog]
			pace := rate(bolt.in(recently), stats.Acked) + rate(bolt.in(recently), stats.SetAside)
			if slowest, found := paces[spout]; !found || pace < slowest {
				paces[spout] = pace
			}
		}
	}
	for _, c := range t.Components {
		if l := p.Components[c.ID]; c.Kind == conf.Spout && l.Levels[stats.LagRecords] > 0 {
			pace, set := paces[l]
			if !set {
				pace = rate(l.in(recently), stats.Finished)
			}
			l.Levels[stats.LagTime] = l.Levels[stats.LagRecords] / pace // infinite while nothing is finished
		}
	}
}

func (p *snapshot) busiestSource(t *conf.Topology, c *conf.Component, seen map[string]bool) (busiest *metrics) {
	if c.Kind == conf.Spout {
		return p.Components[c.ID]
	}
	seen[c.ID] = true
	for _, in := range c.Inputs {
		if from := t.Component(in.From); from != nil && !seen[in.From] {
			source := p.busiestSource(t, from, seen)
			if source != nil && (busiest == nil || source.in(api.TenMinutes).Sums[stats.Emitted] > busiest.in(api.TenMinutes).Sums[stats.Emitted]) {
				busiest = source
			}
		}
	}
	return busiest
}

// lagOf returns nil for levels that are no spout's.
func lagOf(levels map[stats.Figure]float64) *api.Lag {
	records, inRecords := levels[stats.LagRecords]
	bytes, inBytes := levels[stats.LagBytes]
	if !inRecords && !inBytes {
		return nil
	}
	lag := &api.Lag{Records: int64(math.Round(records)), Bytes: int64(bytes), Unknown: levels[stats.LagUnknown] > 0}
	const year = 365 * 24 * time.Hour
	if seconds := levels[stats.LagTime]; seconds > year.Seconds() {
		lag.Stalled = true
	} else {
		lag.Time = time.Duration(seconds * float64(time.Second))
	}
	return lag
}
