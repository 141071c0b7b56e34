package main

import (
	"strings"
	"testing"

	"github.com/gale/gale/exec/topologytest"
)

func TestTwoOrdersAreSetAsideAndThePositionMovesOn(t *testing.T) {
	topologytest.Run(t, build(), func(t *testing.T, c *topologytest.Cluster) {
		c.WaitEnded()
		c.Stop()
		rejected := c.Rejected()
		if len(rejected) != 2 || !strings.Contains(rejected[0].Cause, `"ten"`) || !strings.Contains(rejected[1].Cause, "divide by zero") {
			t.Errorf("set aside: %+v", rejected)
		}
		if position, explained := string(c.Positions("orders")["book"]), c.Counts("explain").Acked; position != "8" || explained != 4 {
			t.Errorf("the position is %s, and %d failures were explained", position, explained)
		}
	})
}
