package multilang

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/gale/gale/exec/multilang/child"
	"github.com/gale/gale/exec/multilang/wire"
	"github.com/gale/gale/exec/topology"
	"github.com/gale/gale/exec/tuple"
)

const (
	heartbeatPeriod = time.Second
	// watchPeriod is how often a child that owes an answer is looked at.
	watchPeriod = 100 * time.Millisecond
	// maxHeld bounds the inputs that a child has neither acked nor failed.
	maxHeld = 1 << 20
	// backlog is how many unread inputs keep a child busy while its output gathers.
	backlog = 32
)

var errFailed = errors.New("the child failed the tuple")

type out = topology.Out[topology.Tuple]

// bolt holds each input until its child settles it.
type bolt struct {
	session
	command Command
	window  child.Window
	held    map[uint64]topology.Held
	anchors []topology.Held
	unsent  unsent
	tick    time.Duration
	alarm   *time.Timer
	// managed is set when the child has managed state.
	managed *stateful
	// gatherer is set when the child has memory for requests.
	gatherer *gatherer
	// blamed means that the child's last word on an input was to fail it. If it then exits, the others are innocent.
	blamed                           bool
	renewed, marked, cleaned, polled time.Time
}

func newBolt(command Command) *bolt {
	return &bolt{command: command, held: map[uint64]topology.Held{}, window: child.NewWindow()}
}

// Open waits for a first answer, so that a child that cannot initialize fails the submit.
func (b *bolt) Open(task *topology.Task) error {
	if err := b.start(task, b.command); err != nil {
		return err
	}
	b.relay.WorksWhile(func() bool { return b.window.Unread() > 0 })
	b.tick = task.Topology().SettingsOf(task.Topology().Component(task.Component())).Tick
	b.mark()
	if b.early = b.awaitStart(); b.early {
		b.alarm = time.AfterFunc(0, task.Wake)
	}
	return b.over
}

func (b *bolt) Close() error {
	b.alarm.Stop()
	return b.session.Close()
}

func (b *bolt) Process(in topology.Tuple, out *out) (err error) {
	alone := b.relay.Suspect()
	if alone && b.window.Written < b.window.Added {
		b.mark()
	}
	behind := func() bool { return b.window.Full() || alone && b.window.Owed() > 0 }
	b.waitWhile(func() bool { return behind() && !b.overdue() }, out)
	if b.over != nil {
		b.relay.GiveBack(out.Hold(), b.over)
		return b.fate(out)
	} else if behind() {
		b.relay.Defer(out.Hold())
		return nil
	}
	var request uint64
	if b.gatherer != nil {
		if request, err = b.gatherer.current(out); err != nil {
			b.relay.GiveBack(out.Hold(), err)
			return nil
		}
	}
	before := len(b.outgoing)
	b.outgoing, err = b.encoder.AppendTuple(b.outgoing, b.window.Added+1, in)
	if c := out.Change(); err == nil && c.ID != (tuple.Identity{}) {
		b.outgoing, err = b.encoder.WithChange(b.outgoing, &c)
	}
	if err != nil {
		b.outgoing = b.outgoing[:before]
		return topology.Reject(err)
	}
	if b.managed != nil {
		b.managed.keyOf[b.window.Added+1] = b.managed.lend(out)
	} else if request != 0 {
		b.outgoing = wire.WithRequest(b.outgoing, request)
	}
	b.window.Added++
	b.held[b.window.Added] = out.Hold()
	if alone {
		b.mark()
		b.waitWhile(func() bool { return b.window.Owed() > 0 && !b.overdue() }, out)
	} else if b.window.Due(len(b.outgoing)) {
		b.mark()
		b.receive(out)
	}
	return b.fate(out)
}

// overdue is never true for a child with state, which gives back in order what it cannot get to.
func (b *bolt) overdue() bool { return b.managed == nil && b.relay.Overdue() }

func (b *bolt) Tick(_ time.Time, out *out) error {
	// A child that is far behind needs no pile of ticks.
	if b.window.Owed() < child.MostWindow {
		b.outgoing = wire.AppendTick(b.outgoing, b.tick.Seconds())
		b.mark()
	}
	return b.fate(out)
}

func (b *bolt) Flush(reason topology.FlushReason, out *out) error {
	if reason == topology.FlushEnded {
		if b.tick > 0 {
			b.outgoing = wire.AppendTick(b.outgoing, b.tick.Seconds()) // for what it has gathered since the last
		}
		b.catchUp(out)
	}
	if b.window.Written < b.window.Added {
		b.mark()
	}
	if b.relay.Suspect() { // earlier inputs must fail in this call, or they would count as failing with the suspect
		b.waitWhile(func() bool { return b.window.Owed() > 0 && !b.overdue() }, out)
	}
	b.receive(out)
	if b.window.Owed() == 0 && time.Since(b.marked) >= heartbeatPeriod {
		b.mark()
	}
	if b.window.Owed() > 0 {
		b.alarm.Reset(watchPeriod)
	} else {
		b.alarm.Reset(heartbeatPeriod)
	}
	return b.fate(out)
}

// mark writes all that has gathered, and a heartbeat.
func (b *bolt) mark() {
	if b.marked = time.Now(); b.window.Owed() == 0 {
		b.heard = b.marked // it owed nothing until now
	}
	b.window.Wrote(len(b.outgoing), b.marked)
	b.outgoing = append(b.outgoing, wire.Heartbeat...)
	b.send()
}

// catchUp waits until the child has read all that there is.
func (b *bolt) catchUp(out *out) {
	b.mark()
	b.waitWhile(func() bool { return b.window.Owed() > 0 }, out)
}

func (b *bolt) waitWhile(waiting func() bool, out *out) {
	for b.over == nil && waiting() {
		if b.window.Written < b.window.Added {
			b.mark()
		}
		if b.receive(out); b.over == nil && waiting() && !b.relay.Await(watchPeriod) {
			b.over = b.task.Context().Err()
		}
	}
}

// receive handles what the child has sent. It stops at a bound, since a child may never pause.
func (b *bolt) receive(out *out) {
	handled := 0
	b.polled = time.Now()
	for ; b.poll(); handled++ {
		if b.handle(out); handled > 4*child.MostWindow {
			b.task.Wake()
			break
		}
	}
	now := time.Now()
	reading := b.managed != nil && now.Sub(b.managed.readAt) < watchPeriod
	b.unhurried.Store(!b.waits && !reading && b.window.Unread() >= backlog)
	if handled > 0 {
		b.heard = now // an emit may have waited long for room, and the child for its answer
	}
	if b.over == nil && now.Sub(b.renewed) >= watchPeriod/2 {
		b.watch(now)
	}
}

func (b *bolt) handle(out *out) {
	switch m := &b.message; m.Command {
	case "emit":
		b.emit()
	case "state", "timer", "read":
		if b.managed != nil {
			b.managed.take(m, out)
		}
	case "reread":
		if b.managed != nil {
			b.managed.reread(m, out)
		}
	case "unstorable":
		if b.managed != nil {
			b.managed.check.start()
		}
	case "undone", "untried", "late":
		if b.managed != nil {
			b.managed.withdraw(m)
		}
	case "ack":
		b.settle(nil, out)
		b.blamed, b.reported = false, nil
	case "fail":
		b.blamed = b.settle(cmp.Or(b.reported, errFailed), out) || b.blamed
	case "reject":
		b.settle(topology.Reject(errorOf(m.Text)), out)
	case "sync":
		b.sendUnsent()
		b.window.Synced(time.Now())
		if b.window.Owed() == 0 {
			b.printed.Outlived(b.marked)
		}
	}
}

// settle passes over an id that is not open, such as a tick's.
func (b *bolt) settle(verdict error, out *out) bool {
	if b.managed != nil && b.message.ID == wire.TimerID {
		b.managed.timing, b.managed.fault = false, cmp.Or(b.managed.fault, verdict)
	}
	id := wire.InputID(b.message.ID)
	held, open := b.held[id]
	if b.managed != nil && open && b.message.Command == "fail" {
		b.managed.failed(id, held)
	}
	if id == b.unsent.input && b.message.Command == "fail" {
		b.unsent.drop()
	} else if id == b.unsent.input {
		b.sendUnsent()
	}
	took, inTurn := b.window.Settled(id, b.polled)
	if open {
		if delete(b.held, id); inTurn {
			b.relay.Worked(held, took)
		}
		out.Settle(verdict, held)
	}
	return open
}

// watch keeps time in the pipe off the inputs' time-outs, and ends a child that hangs.
func (b *bolt) watch(now time.Time) {
	b.renewed = now
	for id := b.window.Read + 2; id <= b.window.Added; id++ { // the first unread input is the one under way
		b.relay.Renew(b.held[id])
	}
	if now.Sub(b.cleaned) >= heartbeatPeriod {
		b.cleaned = now
		maps.DeleteFunc(b.held, func(_ uint64, held topology.Held) bool { return !b.relay.Holds(held) })
	}
	if len(b.held) > maxHeld {
		b.end(fmt.Errorf("it has neither acked nor failed more than the limit of %d tuples", maxHeld))
	} else if b.window.Owed() > 0 && now.Sub(b.heard) > b.patience {
		b.end(silence(b.patience))
	}
}

// fate restarts the task if its child is gone, and says which inputs may have caused that.
func (b *bolt) fate(out *out) error {
	if b.over == nil {
		return nil
	}
	stopping := b.task.Context().Err()
	b.unsent.drop()
	for _, id := range slices.Sorted(maps.Keys(b.held)) {
		if held := b.held[id]; b.blamed || id > b.window.Written || stopping != nil {
			b.relay.GiveBack(held, b.over)
		} else {
			out.Settle(b.over, held)
		}
	}
	clear(b.held)
	return cmp.Or(stopping, topology.Restart(b.over))
}
