package figures

import (
	"testing"
	"time"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/stats"
	"github.com/gale/gale/node/api"
)

func TestAWorkersStartIsNotTakenForItsRateOfCPU(t *testing.T) {
	store, started := NewStore(), run
	started.Assignment.Workers = []conf.Worker{{ID: 1}}
	for _, at := range []struct {
		up, used time.Duration
		want     float64
	}{{time.Millisecond, 50 * time.Millisecond, 0.05}, {2 * time.Second, time.Second, 0.5}} {
		own := stats.Tally{Sums: map[stats.Figure]float64{stats.Elapsed: float64(at.up), stats.CPU: float64(at.used)}}
		now := noon.Add(at.up)
		store.Record(started, "node", &stats.Report{Worker: 1, Measures: []stats.Measure{{Tally: own}}}, nil, now)
		if got := store.answer(whole, now).topology(started, api.View{Window: api.AllTime}).Workers[0].CPU; got < 0.99*at.want || got > 1.01*at.want {
			t.Errorf("after %s it uses %g cores, want %g", at.up, got, at.want)
		}
	}
}
