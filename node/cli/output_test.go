package cli

import (
	"strings"
	"testing"

	"github.com/gale/gale/node/api"
)

func TestAComponentsIDCannotSteerTheTerminal(t *testing.T) {
	var out strings.Builder
	ids := map[string][]string{"t": {"a\x1b[2J"}}
	printVacated(&out, api.Vacated{LostMemory: ids, Staying: ids, Waiting: ids})
	printSwapped(&out, api.Swapped{LostMemory: ids["t"]})
	if strings.Count(out.String(), `a\x1b[2J`) != 4 {
		t.Errorf("got %q", out.String())
	}
}
