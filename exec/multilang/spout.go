package multilang

import (
	"context"
	"fmt"
	"io"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/gale/gale/exec/multilang/wire"
	"github.com/gale/gale/exec/topology"
)

// maxNexts is how often one command may have a pipelining child called.
const maxNexts = 512

// spout gives its child commands, and reads each answer up to its sync.
type spout struct {
	session
	command Command
	// open has the child's ids that await an ack or a fail, by the number that stands for each.
	open       map[uint64]openID
	pending    int
	maxPending int
	// outcomes wait for the next exchange. So none reaches the child amid an answer.
	outcomes []order
	// owed counts the commands that have no sync yet.
	owed int
	// answered means that the child got as far as a first sync; finished, that it has said that it has no more.
	active, answered, finished bool
}

type openID struct {
	json  string
	count int
}

type order struct{ command, id string }

const noID = `""`

// stillborn is the key, in the executor's data, of the end of a child that never answered a command.
func stillborn(task *topology.Task) string { return "multilang.stillborn." + strconv.Itoa(task.ID()) }

// Open waits until the child has initialized, if it can be asked. Storm's protocol has no command to ask with,
// so for other children it reports the last one's failure to.
func (s *spout) Open(task *topology.Task) error {
	if err, ok := task.ExecutorData()[stillborn(task)].(error); ok {
		delete(task.ExecutorData(), stillborn(task))
		return err
	}
	s.maxPending = task.Topology().SettingsOf(task.Topology().Component(task.Component())).MaxPending
	if err := s.start(task, s.command); err != nil || !s.answersPing() {
		return err
	}
	s.outgoing = wire.AppendCommand(s.outgoing, "ping", noID)
	s.owed++
	s.early = s.awaitStart()
	return s.over
}

// answersPing includes streamparse, whose pystorm answers any command that it does not know.
func (s *spout) answersPing() bool {
	return s.pipelines || filepath.Base(s.command.Args[0]) == "streamparse_run"
}

func (s *spout) Activate() error {
	s.active = true
	return s.exchange(order{"activate", noID})
}

func (s *spout) Deactivate() error {
	s.active = false
	return s.exchange(order{"deactivate", noID})
}

func (s *spout) Next(context.Context, *topology.SpoutOut[topology.Tuple]) error {
	if err := s.exchange(order{"next", noID}); err != nil || !s.finished {
		return err
	}
	return io.EOF
}

func (s *spout) Ack(id uint64) { s.tell("ack", id) }

func (s *spout) Fail(id uint64) {
	s.finished = false
	s.tell("fail", id)
}

func (s *spout) tell(outcome string, number uint64) {
	id := s.open[number]
	if id.count--; id.count > 0 {
		s.open[number] = id
	} else {
		delete(s.open, number)
	}
	s.pending--
	s.outcomes = append(s.outcomes, order{outcome, id.json})
	if s.active && !s.finished {
		s.task.Wake()
	} else if err := s.exchange(); err != nil { // no Next is coming to carry it
		panic(err) // which is how Ack and Fail restart a task
	}
}

// exchange sends the outcomes that wait, and then any orders: all at once if the child pipelines, and else one by one.
func (s *spout) exchange(orders ...order) error {
	orders = append(s.outcomes, orders...)
	s.outcomes = orders[:0]
	for i, o := range orders {
		if o.command == "next" && s.pipelines {
			s.outgoing = wire.AppendNext(s.outgoing, s.room())
		} else {
			s.outgoing = wire.AppendCommand(s.outgoing, o.command, o.id)
		}
		if s.owed++; !s.pipelines || i == len(orders)-1 {
			s.readAnswers()
		}
	}
	if s.over == nil || s.task.Context().Err() != nil {
		return nil
	}
	if !s.answered {
		s.task.ExecutorData()[stillborn(s.task)] = s.over
	}
	return topology.Restart(s.over)
}

func (s *spout) room() int {
	if s.maxPending == 0 {
		return maxNexts
	}
	return min(max(s.maxPending-s.pending, 1), maxNexts)
}

func (s *spout) readAnswers() {
	asking, asked := len(s.outgoing) > 0, time.Now()
	s.send()
	for s.owed > 0 && (s.answered && s.await(s.patience) || !s.answered && s.awaitStart()) {
		switch s.message.Command {
		case "sync":
			s.owed--
			s.answered = true
			if asking && s.owed == 0 {
				s.printed.Outlived(asked)
			}
		case "emit":
			s.emit()
		case "finish":
			s.finished = true
		default:
			s.end(fmt.Errorf("it sent %.40q, which is not a spout's command", s.message.Command))
		}
	}
	s.send()
}

func (s *spout) emit() {
	if s.reported = nil; s.message.ID == "" {
		s.relay.EmitUntracked(s.emission())
	} else {
		s.relay.Emit(s.track(s.message.ID), s.emission())
	}
	s.answerEmit()
}

// track returns the number for one of the child's ids. A replay gets the same, which is how its attempts are counted.
func (s *spout) track(json string) uint64 {
	number := wire.InputID(json)
	if number == 0 && json != "0" {
		number = xxh3.HashString(json)
	}
	id, taken := s.open[number]
	for taken && id.json != json {
		number = xxh3.HashStringSeed(json, number)
		id, taken = s.open[number]
	}
	if !taken {
		id.json = strings.Clone(json)
	}
	id.count++
	s.pending++
	s.open[number] = id
	return number
}
