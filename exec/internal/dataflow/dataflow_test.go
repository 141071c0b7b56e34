package dataflow

import (
	"fmt"
	"log/slog"
	"math/rand/v2"
	"slices"
	"strconv"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/tuple"
	"github.com/gale/gale/transport/link"
)

type number struct{ Key, N int }

// count is a mark: how many rows its sender has emitted.
type count int

func (c count) Append(frame []byte) []byte { return strconv.AppendInt(frame, int64(c), 10) }

// rig is one source and the tasks of one sink, on the kernel alone.
type rig struct {
	t    *testing.T
	emit func(*source)
	// gate, unless nil, holds the sinks up until it is closed.
	gate chan struct{}

	mu  sync.Mutex
	got map[int][]number
	// ids is the XOR of those that were sent and those that were received, by tag.
	ids   map[Tag]uint64
	ended map[int]bool
}

type operator struct {
	*rig
	x *Executor
}

func (operator) Open()                            {}
func (operator) Close()                           {}
func (operator) Batch(*Batch)                     {}
func (operator) Mark(int, Mark)                   {}
func (o operator) Stall(until time.Duration) bool { o.x.SendAll(); return o.x.Park(until, HeldBack) }

type source struct {
	operator
	out     *Output
	kind    MarkKind
	typed   Typed[number]
	encoded Encoded
	buffers [2]Buffer
}

func (s *source) Idle(bool) { s.x.Park(Never, Idling) }

func (s *source) Open() {
	s.emit(s)
	s.out.Flush()
	s.x.SendAll()
	s.x.SendEnd()
}

func (s *source) add(n number, typed bool) {
	if s.typed.Items = append(s.typed.Items, n); typed {
		s.out.Add(&s.buffers[0], 16)
		return
	}
	last := s.typed.Len() - 1
	s.encoded.Items = append(s.encoded.Items, s.out.Row(&s.typed, last))
	s.typed.Truncate(last)
	s.out.Add(&s.buffers[1], 16)
}

type sink struct{ operator }

func (s sink) Batch(b *Batch) {
	if s.gate != nil {
		<-s.gate
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	row := 0
	for _, run := range b.Runs {
		s.ids[run.Tag] ^= b.IDs(row, row+int(run.Count))
		for range run.Count {
			values := tuple.New(nil, 0, string(b.Rows.Append(nil, row)))
			key, _ := values.At(0).Int()
			n, _ := values.At(1).Int()
			s.got[int(run.To)], row = append(s.got[int(run.To)], number{int(key), int(n)}), row+1
		}
	}
}

func (s sink) Mark(_ int, m Mark) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.got[s.x.First] = append(s.got[s.x.First], number{-1, int(m.(count))})
}

func (s sink) Idle(ended bool) {
	s.mu.Lock()
	s.ended[s.x.First] = ended
	s.mu.Unlock()
	s.x.Park(Never, Idling)
}

// start puts the source in one worker, and the sink's executors in that and another in turn.
func (r *rig) start(grouping conf.Grouping, tasks int) (stop func()) {
	r.got, r.ids, r.ended = map[int][]number{}, map[Tag]uint64{}, map[int]bool{}
	stream := conf.Stream{Name: conf.DefaultStream, Fields: []string{"key", "n"}}
	topology := &conf.Topology{Components: []conf.Component{
		{ID: "sink", Kind: conf.Bolt, Parallelism: tasks, Inputs: []conf.Input{{From: "source", Stream: stream.Name, Grouping: grouping, Fields: []string{"key"}}}},
		{ID: "source", Kind: conf.Spout, Parallelism: 1, Streams: []conf.Stream{stream}},
	}}
	assignment := conf.Assignment{Generation: 1, Workers: []conf.Worker{{ID: 1}, {ID: 2}}}
	for i, x := range topology.Executors() {
		assignment.Workers[i%2].Executors = append(assignment.Workers[i%2].Executors, x)
	}
	var network link.Memory
	var workers []*Worker
	endpoints := map[int]conf.Endpoint{}
	for id := 1; id <= 2; id++ {
		w := NewWorker(topology, id, network.Listen(), slog.Default())
		kind := w.NewMarkKind(func(frame string) (Mark, error) { n, err := strconv.Atoi(frame); return count(n), err })
		workers, endpoints[id] = append(workers, w), w.Endpoint
		w.Reassign(assignment, Change{Moved: func([]string) {}, Build: func(_ *View, x, _ *Executor) {
			if x.Operator = (sink{operator{r, x}}); x.Component == "source" {
				x.Operator = r.newSource(x, stream, kind)
			}
		}})
	}
	for _, w := range workers {
		w.Join(1, endpoints)
	}
	return func() {
		for _, w := range workers {
			w.Stop()
			_ = w.Close()
		}
		time.Sleep(time.Minute)
	}
}

func (r *rig) newSource(x *Executor, declared conf.Stream, kind MarkKind) *source {
	s, stream := &source{operator: operator{r, x}, out: x.NewOutput(), kind: kind}, x.NewStream(x.First, declared, nil)
	encoder, _ := tuple.NewEncoder[number]()
	s.typed.Plan, s.buffers = encoder.Plain(), [2]Buffer{{&s.typed, stream}, {&s.encoded, stream}}
	s.out.Sent = func(runs []Staged) {
		r.mu.Lock()
		defer r.mu.Unlock()
		for _, run := range runs {
			r.ids[run.Tag] ^= run.IDs
		}
	}
	return s
}

func TestRowsAndMarksArriveOnceAndInOrderUnlessTheyAreUndone(t *testing.T) {
	for seed := range uint64(30) {
		synctest.Test(t, func(t *testing.T) {
			random := rand.New(rand.NewPCG(seed, 0))
			grouping, tasks := []conf.Grouping{conf.Shuffle, conf.Fields, conf.All}[seed%3], 1+random.IntN(4)
			var kept []number
			r := &rig{t: t, emit: func(s *source) {
				for step := range uint64(200) {
					s.out.SetTags([]Tag{{Source: 1 << 48, Sequence: step}})
					s.out.Begin()
					before := len(kept)
					for range random.IntN(1 << random.IntN(8)) {
						kept = append(kept, number{random.IntN(9), len(kept)})
						s.add(kept[len(kept)-1], random.IntN(10) > 0)
					}
					if random.IntN(4) == 0 && s.out.Undo() {
						kept = kept[:before]
					}
					if s.out.End(); s.out.Due() {
						s.out.Flush()
					}
					if random.IntN(20) == 0 && s.out.Flush() {
						s.x.SendMark(s.kind, func(string) Mark { return count(len(kept)) })
					}
				}
			}}
			defer r.start(grouping, tasks)()
			time.Sleep(time.Minute)
			synctest.Wait()
			if err := r.compare(kept, grouping, tasks); err != nil {
				t.Errorf("seed %d, %s: %v", seed, grouping, err)
			}
		})
	}
}

func (r *rig) compare(sent []number, grouping conf.Grouping, tasks int) error {
	var all, want []number
	owners := map[int]int{}
	for task, got := range r.got {
		least := 0
		for _, n := range got {
			switch {
			case n.N < least:
				return fmt.Errorf("task %d got %v after %d", task, n, least-1)
			case n.Key < 0:
				least = n.N
			case grouping == conf.Fields && owners[n.Key] != 0 && owners[n.Key] != task:
				return fmt.Errorf("key %d reached two tasks", n.Key)
			default:
				least, owners[n.Key], all = n.N+1, task, append(all, n)
			}
		}
	}
	for _, n := range sent {
		if want = append(want, n); grouping == conf.All {
			want = append(want, slices.Repeat([]number{n}, tasks-1)...)
		}
	}
	if slices.SortFunc(all, func(a, b number) int { return a.N - b.N }); !slices.Equal(all, want) {
		return fmt.Errorf("%d rows arrived of %d", len(all), len(want))
	}
	for tag, ids := range r.ids {
		if ids != 0 {
			return fmt.Errorf("the ids of %v do not cancel", tag)
		}
	}
	for task := 1; task <= tasks; task++ {
		if !r.ended[task] {
			return fmt.Errorf("task %d never learnt of the end", task)
		}
	}
	return nil
}

func TestCreditHoldsASenderBackUntilItsReceiverGoesOn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var sent []number
		r := &rig{t: t, gate: make(chan struct{}), emit: func(s *source) {
			for n := range 20_000 {
				sent = append(sent, number{n % 9, n})
				s.add(sent[n], true)
			}
		}}
		defer r.start(conf.Fields, 2)()
		time.Sleep(time.Minute)
		if synctest.Wait(); len(sent) > 200 {
			t.Errorf("%d rows were emitted while none was taken", len(sent))
		}
		close(r.gate)
		time.Sleep(time.Minute)
		synctest.Wait()
		if err := r.compare(sent, conf.Fields, 2); err != nil {
			t.Error(err)
		}
	})
}
