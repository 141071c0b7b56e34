// Ledger has every kind of state that only Go can have, a spout with a position, and a committer. Released data was stored for it.
// Its spout emits the numbers below the config's `upto`. Unless `last` is set, input does not end and the committer writes nothing.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/netip"
	"os"
	"slices"
	"strconv"
	"time"

	"github.com/gale/gale/exec/connector/file"
	"github.com/gale/gale/exec/topology"
	"github.com/gale/gale/exec/tuple"
	"github.com/gale/gale/exec/window"
)

var (
	origin = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	end    = time.Date(2200, 1, 1, 0, 0, 0, 0, time.UTC)
)

type Entry struct {
	N      int
	Owner  string
	Branch int8
	At     time.Time
}

type numbers struct {
	next, upto int
	last       bool
}

func (s *numbers) Open(task *topology.Task) (err error) {
	s.last = task.Config().String("last") != ""
	s.upto, err = task.Config().Int("upto", 0)
	return err
}

func (s *numbers) Seek(saved topology.Positions) (err error) {
	if at, ok := saved["numbers"]; ok {
		s.next, err = strconv.Atoi(string(at))
	}
	return err
}

func (s *numbers) Positions() topology.Positions {
	return topology.Positions{"numbers": []byte(strconv.Itoa(s.next))}
}

func (s *numbers) Next(_ context.Context, out *topology.SpoutOut[Entry]) error {
	for ; s.next < s.upto; s.next++ {
		out.Emit(uint64(s.next), Entry{s.next, fmt.Sprint("owner", s.next%3), int8(s.next % 2), origin.Add(time.Duration(s.next) * time.Minute)})
	}
	if s.last {
		return io.EOF
	}
	return nil
}

func (*numbers) Ack(uint64)  {}
func (*numbers) Fail(uint64) {}

type Badge struct{ Level int }

// Profile has a field of each type that can be stored.
type Profile struct {
	Small   int8
	Large   uint64
	Half    float32
	Flag    bool
	Text    string `gale:"label"`
	Raw     []byte
	Opened  time.Time
	Pair    [2]int
	List    []string
	Map     map[string]float64
	Some    *int
	None    *int
	Address netip.Addr
	Badge   any
}

type slot struct {
	Hour time.Time
	High bool
}

type Account struct {
	Owner      string
	Branch     int8
	Total      int64
	Profile    Profile
	Registered bool
	Digits     map[string]int
	Slots      []string
	Latest     []int
	Lasting    int
	Expired    bool
}

var (
	total   = topology.NewValue[int64]("total")
	profile = topology.NewValue[Profile]("profile")
	digits  = topology.NewMap[string, int]("digits")
	slots   = topology.NewMap[slot, int]("slots")
	latest  = topology.NewList[int]("latest")
	lasting = topology.NewValue[int]("lasting").Expiring(100 * 365 * 24 * time.Hour)
	brief   = topology.NewValue[int]("brief").Expiring(time.Millisecond)
)

// accounts sets its timers at a key's first entry only, so a later run fires those that were stored.
type accounts struct{}

func (accounts) Process(in Entry, out *topology.Out[Account]) error {
	if _, known := profile.Get(out); !known {
		profile.Set(out, Profile{-8, 1<<64 - 1, 0.5, true, "Zürich", []byte{0, 255}, in.At.Add(time.Nanosecond), [2]int{in.N, -1},
			[]string{"a", ""}, map[string]float64{"k": 2.25}, &in.N, nil, netip.MustParseAddr("192.0.2.1"), Badge{3}})
		lasting.Set(out, in.N+1)
		brief.Set(out, 1)
		out.SetTimer(end)
		out.SetTimer(end.Add(time.Hour))
		out.CancelTimer(end.Add(time.Hour))
	}
	*total.Edit(out) += int64(in.N)
	count, _ := digits.Edit(out, strconv.Itoa(in.N%10))
	*count++
	count, _ = slots.Edit(out, slot{in.At.Truncate(time.Hour), in.N%60 >= 30})
	*count++
	if latest.Append(out, in.N); latest.Len(out) > 8 {
		latest.Drop(out, 1)
	}
	return nil
}

func (accounts) Timer(_ time.Time, out *topology.Out[Account]) error {
	branch, _ := out.KeyTuple().Field("branch").Int()
	a := Account{Owner: out.KeyTuple().Field("owner").String(), Branch: int8(branch),
		Digits: maps.Collect(digits.All(out)), Latest: slices.Collect(latest.All(out))}
	a.Total, _ = total.Get(out)
	a.Profile, _ = profile.Get(out)
	a.Registered, a.Profile.Badge = a.Profile.Badge == Badge{3}, nil
	a.Lasting, _ = lasting.Get(out)
	_, kept := brief.Get(out)
	a.Expired = !kept
	for s, count := range slots.All(out) {
		a.Slots = append(a.Slots, fmt.Sprint(s.Hour.Hour(), s.High, count))
	}
	slices.Sort(a.Slots)
	out.Emit(a)
	return nil
}

type Due struct{ At time.Time }

// reminders has timers that go by event time.
type reminders struct{}

func (reminders) Process(in Entry, out *topology.Out[Due]) error {
	out.SetTimer(in.At.Add(10 * time.Minute))
	return nil
}

func (reminders) Timer(at time.Time, out *topology.Out[Due]) error {
	out.Emit(Due{at.UTC()})
	return nil
}

type Span struct {
	Start   time.Time
	Numbers []int
}

type Sample struct {
	At    time.Time
	Value int
}

// spread gives a window more values than it keeps exactly.
func spread(in Entry, out *topology.Out[Sample]) error {
	for i := range 100 {
		out.Emit(Sample{in.At, 100*in.N + i + 1})
	}
	return nil
}

// journal appends bundles of tuples to a file. No run that writes is disturbed, so it keeps no mark.
type journal struct {
	bundle topology.Bundle
	last   bool
}

func (j *journal) Open(task *topology.Task) error {
	j.last = task.Config().String("last") != ""
	return nil
}

func (j *journal) Process(in topology.Tuple, _ *topology.Out[topology.None]) error {
	j.bundle.Add(in)
	return nil
}

func (j *journal) Prepare() ([]byte, error) { return j.bundle.Take(), nil }

func (j *journal) Commit(txn topology.Transaction, prepared []byte) error {
	if !j.last {
		return errors.Join(os.WriteFile("out/owed", nil, 0o600), topology.Unavailable(errors.New("not yet")))
	}
	tuples, err := topology.Unbundle(prepared)
	if err != nil {
		return err
	}
	var lines []byte
	for _, t := range tuples {
		lines = append(t.AppendJSON(lines), '\n')
	}
	return os.WriteFile(fmt.Sprintf("out/journal.%d.jsonl", txn.Number), lines, 0o600)
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func main() {
	tuple.Register[Badge]("badge")
	tasks := must(strconv.Atoi(os.Args[1]))
	t := topology.New("ledger")
	store := func(id string, s topology.Streamer) {
		file.AddSink(t, id+"-out", 1, "out/"+id+".jsonl", topology.As[topology.Tuple](s).Global())
	}
	entries := topology.AddSpout(t, "numbers", 1, func() *numbers { return &numbers{} })
	store("accounts", topology.AddBolt(t, "accounts", tasks, func() accounts { return accounts{} }, entries.Fields("owner", "branch")).
		Keeps(total, profile, digits, slots, latest, lasting, brief))
	store("reminders", topology.AddBolt(t, "reminders", tasks, func() reminders { return reminders{} }, entries.Fields("owner")).EventTime("at", 30*time.Minute))
	store("spans", must(window.Add(t, "spans", 1, window.Spec{Size: 45 * time.Minute, Time: "at", Lag: 30 * time.Minute}, window.Aggregate[Entry, []int, Span]{
		Add:   func(into *[]int, in Entry) error { *into = append(*into, in.N); return nil },
		Merge: func(into *[]int, later []int) { *into = append(*into, later...) },
		Emit: func(w window.Window, all []int, out *topology.Out[Span]) error {
			out.Emit(Span{w.Start, all})
			return nil
		},
	}, entries.Global())))
	samples := topology.As[topology.Tuple](topology.AddFunc(t, "spread", 1, spread, entries.Global()))
	store("quartile", must(window.AddFields(t, "quartile", 1, window.Spec{Size: 24 * time.Hour, Time: "at"},
		[]window.Field{must(window.ParseField("value", "percentile(value, 25)"))}, samples.Global())))
	topology.AddBolt(t, "journal", 1, func() *journal { return &journal{} }, topology.As[topology.Tuple](entries).Global()).Writes("out/owed")
	topology.Main(t)
}
