package local

import (
	"errors"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/rejects"
	"github.com/gale/gale/exec/stats"
)

// script feeds a controller of two workers, numbering their reports.
type script struct {
	*controller
	t *testing.T
}

func (s script) report(worker int, r stats.Report, want phase) {
	s.t.Helper()
	r.Worker, r.Sequence, r.Ready = worker, s.latest[worker-1].Sequence+1, true
	if s.observe(r); s.phase != want {
		s.t.Fatalf("phase %d, want %d", s.phase, want)
	}
}

func startedScript(t *testing.T) script {
	s := script{newController(2), t}
	s.report(1, stats.Report{}, starting)
	s.report(2, stats.Report{}, running)
	return s
}

func TestARunEndsOnlyAfterTwoQuietRounds(t *testing.T) {
	s, ended := startedScript(t), stats.Report{Active: true, Ended: true, Idle: true}
	for range 4 {
		s.report(1, ended, running)
		s.report(2, stats.Report{Active: true, Idle: true}, running)
	}
	s.report(2, ended, running)
	ended.Activity++ // a tuple moved between the rounds
	for _, worker := range []int{1, 1, 2, 2, 1, 2, 1} {
		s.report(worker, ended, running)
	}
	if s.report(2, ended, stopping); s.failure != nil {
		t.Error(s.failure)
	}
}

func TestADrainWaitsUntilSpoutsAreInactive(t *testing.T) {
	s := startedScript(t)
	s.interrupt()
	for range 4 {
		s.report(1, stats.Report{Idle: true}, draining)
		s.report(2, stats.Report{Idle: true, Active: true}, draining)
	}
	for _, worker := range []int{2, 1, 1, 2} {
		s.report(worker, stats.Report{Idle: true}, draining)
	}
	if s.report(2, stats.Report{Idle: true}, stopping); s.failure != nil {
		t.Error(s.failure)
	}
}

func TestASecondSignalStopsAtOnce(t *testing.T) {
	s := startedScript(t)
	s.interrupt()
	if s.interrupt(); s.phase != stopping || !errors.Is(s.failure, errUndrained) {
		t.Errorf("phase %d, failure %v", s.phase, s.failure)
	}
}

func TestPositionsOutliveARun(t *testing.T) {
	dir := t.TempDir()
	p, err := loadRecords(dir)
	if err == nil {
		err = errors.Join(p.save("s", conf.Positions{"a": {1}, "b": {2}}), p.save("s", conf.Positions{"a": nil, "c": {3}}))
	}
	if err != nil {
		t.Fatal(err)
	}
	if p, err = loadRecords(dir); err != nil || !reflect.DeepEqual(p.current().Positions["s"], conf.Positions{"b": {2}, "c": {3}}) {
		t.Fatalf("got %+v, %v", p, err)
	}
	for content, want := range map[string]string{`{"format":2,"positions":[]}`: "has format 2", `{"form`: "is damaged"} {
		if err := os.WriteFile(filepath.Join(dir, positionsName), []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		if _, err := loadRecords(dir); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestRejectedTuplesAreKeptOnceEachOnItsOwnLine(t *testing.T) {
	r := &rejectedFile{dir: t.TempDir()}
	defer r.close()
	path := filepath.Join(r.dir, rejectedName)
	err := errors.Join(os.WriteFile(path, []byte(`{"half`), 0o600),
		r.store([]rejects.Record{{ID: "a"}}), r.store([]rejects.Record{{ID: "a"}, {ID: "b"}}))
	text, _ := os.ReadFile(path)
	if lines := strings.Split(string(text), "\n"); err != nil || len(lines) != 4 || !strings.HasPrefix(lines[2], `{"id":"b"`) || r.summary().Count != 2 {
		t.Errorf("got %s, %v", text, err)
	}
}
