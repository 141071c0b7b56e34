package scheduler

import (
	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/stats"
)

// Measure estimates a topology's traffic from the reports of any of its workers. Tasks count their inputs as one,
// so a bolt's are shared out among its sources by what each has emitted.
func Measure(t *conf.Topology, reports []stats.Report) map[Flow]float64 {
	sums, reported := map[string]stats.Counts{}, map[string]int{}
	for _, report := range reports {
		for _, task := range report.Tasks {
			sum := sums[task.Component]
			sum.Add(task.Counts)
			sums[task.Component] = sum
			reported[task.Component]++
		}
	}
	emitted, taken := map[string]float64{}, map[string]float64{}
	for i := range t.Components {
		if c := &t.Components[i]; reported[c.ID] > 0 {
			sum, scale := sums[c.ID], float64(t.TaskCount(c))/float64(reported[c.ID])
			emitted[c.ID], taken[c.ID] = scale*float64(sum.Emitted), scale*float64(sum.Acked+sum.Failed+sum.Rejected)
		}
	}
	traffic := map[Flow]float64{}
	for _, c := range t.Components {
		offered, total := map[string]float64{}, 0.0
		for _, in := range c.Inputs {
			if _, counted := offered[in.From]; !counted && carriesData(in) {
				offered[in.From] = emitted[in.From]
				total += emitted[in.From]
			}
		}
		for from, rate := range offered {
			if intake, known := taken[c.ID]; known && total > 0 {
				rate *= intake / total
			} else if known {
				rate = intake / float64(len(offered))
			}
			if rate > 0 {
				traffic[Flow{from, c.ID}] = rate
			}
		}
	}
	return traffic
}

func carriesData(in conf.Input) bool {
	return in.Stream != conf.FailedStream && in.Stream != conf.RejectedStream
}
