package child

import (
	"log/slog"
	"strings"
	"testing"
	"testing/synctest"
)

func TestAFloodIsCountedAndItsEndIsKept(t *testing.T) {
	synctest.Test(t, func(t *testing.T) { // where no second passes
		var log strings.Builder
		p := Printed{Log: slog.New(slog.NewTextHandler(&log, nil))}
		p.CopyFrom(strings.NewReader(strings.Repeat("noise\r\n", maxLinesLogged+99) + "the cause"))
		if got := strings.Count(log.String(), "msg=noise"); got != maxLinesLogged || !strings.HasSuffix(log.String(), "lines_left_out=100\n") {
			t.Errorf("%d lines were logged, ending in %s", got, log.String()[log.Len()-100:])
		}
		if tail := p.Tail(); !strings.HasSuffix(tail, "noise\nthe cause") || len(tail) > maxTail+len("…") {
			t.Errorf("the tail is %q", tail)
		}
	})
}
