package lifecycle

import (
	"testing"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/consensus/fsm"
	"github.com/gale/gale/exec/stats"
)

// The run was deactivated at index 5, activated at 8 and deactivated at 9. Its node has seen all that.
func TestOnlyAReportAfterTheOrderConfirmsADeactivation(t *testing.T) {
	run := fsm.Run{ID: "r", Inactive: true, Switched: 9, Assignment: conf.Assignment{Workers: []conf.Worker{{ID: 1, Node: "a"}}}}
	for _, c := range []struct {
		report   stats.Report
		confirms bool
	}{{stats.Report{Switched: 5}, false}, {stats.Report{Switched: 8, Active: true}, false}, {stats.Report{Switched: 9, Active: true}, false}, {stats.Report{Switched: 9}, true}} {
		figures := stats.Figures{"a": {Seen: 9, Workers: []stats.WorkerFigures{{Run: "r", Worker: 1, Report: &c.report}}}}
		if pending := unconfirmed(run, figures, false); (len(pending) == 0) != c.confirms {
			t.Errorf("after %+v, workers %v are pending", c.report, pending)
		}
	}
}
