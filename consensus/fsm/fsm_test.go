package fsm

import (
	"bytes"
	"encoding/json"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/transport"
)

type history struct {
	t *testing.T
	*State
}

func (h *history) snapshot(s *State) string {
	var out strings.Builder
	if err := s.WriteSnapshot(&out); err != nil {
		h.t.Fatal(err)
	}
	return out.String()
}

// try applies a command by way of its encoding, and checks that the earlier state is untouched.
func (h *history) try(command Command) error {
	h.t.Helper()
	entry, err := Encode(command)
	if err == nil {
		command, err = Decode(entry)
	}
	if err != nil {
		h.t.Fatal(err)
	}
	earlier, text := h.State, h.snapshot(h.State)
	h.State, err = h.Next(h.Index+1, command)
	if h.snapshot(earlier) != text {
		h.t.Fatalf("%T changed a published state", command)
	}
	return err
}

func (h *history) do(commands ...Command) {
	h.t.Helper()
	for _, command := range commands {
		if err := h.try(command); err != nil {
			h.t.Fatalf("%T: %v", command, err)
		}
	}
}

func (h *history) refuses(command Command, reason string) {
	h.t.Helper()
	if err := h.try(command); err == nil || !strings.Contains(err.Error(), reason) {
		h.t.Errorf("%+v: got %v, want a refusal with %q", command, err, reason)
	}
}

func (h *history) position() string { return string(h.Kept["t"].Positions["s"]["p"]) }

func submit(run string) Submit {
	return Submit{Run: Run{ID: run, Topology: conf.Topology{Name: "t", Components: []conf.Component{{ID: "s", Kind: conf.Spout}}}}}
}

func assign(run string, replaces uint64, worker int) Assign {
	workers := []conf.Worker{{ID: worker, Node: "n", Executors: []conf.Executor{{Component: "s", First: 1, Count: 1}}}}
	return Assign{Run: run, Replaces: replaces, Assignment: conf.Assignment{Workers: workers}}
}

func save(run string, worker int, seen uint64, position string) SavePositions {
	return SavePositions{Run: run, Worker: worker, Task: 1, Component: "s", Seen: seen, Positions: conf.Positions{"p": []byte(position)}}
}

func wholeLife(run string) []Command {
	return []Command{
		submit(run), assign(run, 0, 1), Announce{Run: run, Worker: 1, Endpoint: conf.Endpoint{Address: "a", Boot: 1 << 63}},
		Activate{run}, save(run, 1, 4, "10"), Kill{Origin: run, Wait: time.Second}, Stop{run, true}, save(run, 1, 5, "20"), End{run},
	}
}

func TestAnyCommandMayComeAgainAtAnyLaterTime(t *testing.T) {
	h, commands := &history{t, new(State)}, wholeLife("r")
	for i, command := range commands {
		h.do(command)
		for _, repeat := range commands[:i+1] {
			again, _ := h.Next(h.Index, repeat)
			if h.snapshot(again) != h.snapshot(h.State) {
				t.Errorf("%T after %T changed the state", repeat, command)
			}
		}
	}
	if ending, _ := h.Ending("r"); len(h.Runs) != 0 || !ending.Drained || h.position() != "20" {
		t.Errorf("it ended as %+v", h.State)
	}
}

func TestOnlyATasksOwnerSavesPositions(t *testing.T) {
	h := &history{t, new(State)}
	h.do(submit("r"), assign("r", 0, 1), save("r", 1, 2, "10"))
	h.refuses(save("r", 1, 2, "9"), "newer positions")
	h.refuses(SavePositions{Run: "r", Worker: 1, Task: 2, Component: "s", Seen: 9}, "no longer runs")
	h.refuses(SavePositions{Run: "r", Worker: 1, Task: 1, Component: "other", Seen: 9}, "no longer runs")
	h.do(assign("r", 1, 2))
	h.refuses(assign("r", 1, 3), "out of date")
	h.refuses(save("r", 1, 9, "99"), "no longer runs")
	h.do(Kill{Origin: "r"}, End{"r"}, submit("next"), assign("next", 0, 2))
	h.refuses(save("r", 2, 99, "99"), "no longer runs")
	if h.position() != "10" {
		t.Errorf("the position is %q", h.position())
	}
	h.do(SavePositions{Run: "next", Worker: 2, Task: 1, Component: "s", Positions: conf.Positions{"p": nil, "empty": {}}})
	if got := h.Kept["t"].Positions["s"]; !reflect.DeepEqual(got, conf.Positions{"empty": {}}) {
		t.Errorf("nil must forget a partition, and an empty position must not: %v", got)
	}
}

func TestWhatIsKeptUnderAName(t *testing.T) {
	h := &history{t, new(State)}
	h.do(wholeLife("first")...)
	h.do(submit("second"))
	if !h.Runs["second"].Resumed || h.Kept["t"].Store != "first" {
		t.Errorf("a second submit must resume: %+v", h.State)
	}
	h.refuses(Submit{Run: submit("twin").Run, Fresh: true}, "already starting")
	h.refuses(Purge{Name: "t", Store: "first"}, "submitted again")
	h.do(Abandon{"second", "why"}, End{"second"})
	if ending, _ := h.Ending("second"); ending.Failure != "why" || h.position() != "20" {
		t.Errorf("a failed start must keep positions: %+v", h.State)
	}
	h.do(Submit{Run: submit("third").Run, Fresh: true}, Purge{Name: "t", Store: "first"})
	if h.Runs["third"].Resumed || h.position() != "" || h.Kept["t"].Store != "third" {
		t.Errorf("a fresh submit must discard: %+v", h.State)
	}
	h.do(Kill{Origin: "third", Purge: true}, End{"third"})
	if len(h.Kept) != 0 {
		t.Errorf("a purge left %+v", h.Kept)
	}
}

func TestSnapshotsAndFormats(t *testing.T) {
	h := &history{t, new(State)}
	h.do(wholeLife("first")...)
	h.do(wholeLife("second")[:5]...)
	h.do(Register{Node{ID: "n", Labels: map[string]string{"zone": "a"}}})
	if restored, err := ReadSnapshot(strings.NewReader(h.snapshot(h.State))); err != nil || !reflect.DeepEqual(restored, h.State) {
		t.Errorf("restored %+v, %v; want %+v", restored, err, h.State)
	}
	_, newerSnapshot := ReadSnapshot(strings.NewReader(`{"format":2,"body":[]}`))
	_, newerEntry := Decode([]byte(`{"format":2,"kind":"end"}`))
	_, newerKind := Decode([]byte(`{"format":1,"kind":"teleport"}`))
	for _, err := range []error{newerSnapshot, newerEntry, newerKind} {
		if err == nil || !strings.Contains(err.Error(), "upgrade gale") {
			t.Errorf("a newer format gave %v", err)
		}
	}
	if _, err := Encode(save("r", 1, 1, strings.Repeat("x", MaxCommand))); err == nil {
		t.Error("an entry past the limit was encoded")
	}
}

func TestSecretsAreSealed(t *testing.T) {
	token, config := transport.NewToken(), conf.Config{"password": "hunter2", conf.KeyWorkers: json.Number("2")}
	secrets := Secrets{
		Topology: conf.Topology{Name: "t", Config: config, Components: []conf.Component{{ID: "s", Config: config}}},
		Args:     []string{"hunter2"}, Source: &conf.Source{Values: map[string]string{"ENV-P": "hunter2"}},
	}
	run, err := NewRun("r", Code{}, secrets, token)
	if err != nil {
		t.Fatal(err)
	}
	if entry, _ := Encode(Submit{Run: run}); bytes.Contains(append(entry, run.Sealed...), []byte("hunter2")) || run.Topology.Settings().Workers != 2 {
		t.Errorf("the log entry is %s", entry)
	}
	if opened, err := run.Secrets(token); err != nil || !reflect.DeepEqual(opened, secrets) {
		t.Errorf("opened %+v, %v", opened, err)
	}
}
