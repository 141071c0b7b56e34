package jvm

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/jvm/java"
	"github.com/gale/gale/exec/multilang/child"
	"github.com/gale/gale/exec/topology"
	"github.com/gale/gale/exec/tuple"
)

const (
	// heartbeatPeriod gives an idle bolt a turn in which to report its metrics.
	heartbeatPeriod = time.Second
	// watchPeriod is how often the time-outs of inputs are looked after.
	watchPeriod = 200 * time.Millisecond
	// leastPatience is how long one call of a bolt may take at least, before its task is restarted.
	leastPatience = time.Minute
)

var errFailed = errors.New("the bolt failed the tuple")

type boltOut = topology.Out[topology.Tuple]

// boltTask holds each input until the Java bolt settles it.
type boltTask struct {
	session
	settings conf.Settings
	// inputs has the streams by gale's names.
	inputs   []java.Input
	window   child.Window
	outgoing []byte
	held     heldInputs
	anchors  []topology.Held
	alarm    *time.Timer
	// now is when the JVM's output was last looked at, and heard when there last was any.
	now, heard, marked, watched, swept time.Time
}

func newBolt(c *java.Component, inputs []java.Input) *boltTask {
	return &boltTask{session: session{Component: c}, inputs: inputs, window: child.NewWindow()}
}

func (b *boltTask) Open(task *topology.Task) error {
	if err := b.open(task); err != nil {
		return err
	}
	own := task.Topology().Component(task.Component())
	b.settings, b.now, b.alarm = task.Topology().SettingsOf(own), time.Now(), time.AfterFunc(0, task.Wake)
	b.relay.WorksWhile(func() bool { return b.window.Unread() > 0 })
	return nil
}

func (b *boltTask) Close() error {
	b.alarm.Stop()
	return b.session.Close()
}

func (b *boltTask) Process(in topology.Tuple, out *boltOut) error {
	if b.window.Full() {
		b.waitWhile(func() bool { return b.window.Full() && !b.relay.Overdue() }, out)
		if b.over == nil && b.window.Full() {
			b.relay.Defer(out.Hold())
			return nil
		}
	}
	held, source, values := input{Held: out.Hold(), id: b.window.Added + 1}, in.Source(), in.Encoded()
	if strings.Contains(values, referenceMark) {
		held.since = b.now.UnixNano()
	}
	b.window.Added++
	b.held.add(held)
	b.outgoing = append(b.outgoing, tupleMessage, 0)
	if b.relay.Tracked(held.Held) {
		b.outgoing[len(b.outgoing)-1] = 1
	}
	index := slices.IndexFunc(b.inputs, func(in java.Input) bool { return in.From == source.Component && in.Stream == source.Stream })
	b.outgoing = tuple.AppendText(binary.AppendUvarint(binary.AppendUvarint(b.outgoing, uint64(index)), uint64(source.Task)), values)
	if b.window.Due(len(b.outgoing)) {
		b.mark()
		b.receive(out)
	}
	return b.fate(out)
}

func (b *boltTask) Tick(_ time.Time, out *boltOut) error {
	if b.window.Owed() < child.MostWindow { // a bolt that is far behind needs no pile of ticks
		b.outgoing = append(b.outgoing, tickMessage)
		b.mark()
	}
	return b.fate(out)
}

func (b *boltTask) Flush(_ topology.FlushReason, out *boltOut) error {
	if len(b.outgoing) > 0 || b.window.Owed() == 0 && time.Since(b.marked) >= heartbeatPeriod {
		b.mark()
	}
	if b.receive(out); b.held.count > 0 {
		b.alarm.Reset(watchPeriod)
	} else {
		b.alarm.Reset(heartbeatPeriod)
	}
	return b.fate(out)
}

// mark writes all that has gathered, and asks to be told when the bolt has got that far.
func (b *boltTask) mark() {
	b.start()
	if b.marked = time.Now(); b.window.Owed() == 0 {
		b.heard = b.marked
	}
	b.window.Wrote(len(b.outgoing), b.marked)
	b.link.write(append(b.outgoing, syncMessage))
	b.outgoing = b.outgoing[:0]
}

func (b *boltTask) waitWhile(waiting func() bool, out *boltOut) {
	if len(b.outgoing) > 0 {
		b.mark()
	}
	for b.receive(out); b.over == nil && waiting(); b.receive(out) {
		if len(b.unread) == 0 && !b.relay.Await(watchPeriod) {
			b.over = b.task.Context().Err()
		}
	}
}

// receive handles what the bolt has sent. It stops at a bound, since a bolt may never pause.
func (b *boltTask) receive(out *boltOut) {
	b.now = time.Now()
	handled := 0
	for ; b.poll(); handled++ {
		if handled > 4*child.MostWindow {
			b.task.Wake()
			break
		}
		b.take(b.unread.kind(), out)
	}
	if handled > 0 || b.storing.Load() > 0 {
		b.heard = time.Now() // an emit may have waited long for room
	}
	if b.over == nil && b.now.Sub(b.watched) >= watchPeriod/2 {
		b.watch()
	}
}

func (b *boltTask) take(kind byte, out *boltOut) {
	switch kind {
	case emitMessage:
		stream, values := b.readEmit()
		b.anchors = b.anchors[:0]
		for _, id := range b.ids {
			if in := b.held.find(id); in != nil {
				b.anchors = append(b.anchors, in.Held)
			}
		}
		stream.EmitFrom(values, b.anchors)
	case ackMessage:
		b.settle(b.unread.number(), nil, out)
	case failMessage:
		b.settle(b.unread.number(), errFailed, out)
	case renewMessage:
		b.renew(b.unread.number())
	case syncMessage:
		b.unread.number()
		if b.window.Synced(b.now); b.window.Owed() == 0 {
			b.process.printed.Outlived(b.marked)
		}
	default:
		b.handle(kind)
	}
}

func (b *boltTask) settle(id uint64, verdict error, out *boltOut) {
	took, inTurn := b.window.Settled(id, b.now)
	in := b.held.find(id)
	if in == nil {
		return
	}
	if b.held.remove(in); inTurn {
		b.relay.Worked(in.Held, took)
	}
	if verdict != nil && in.since != 0 {
		b.relay.GiveBack(in.Held, verdict)
	} else {
		out.Settle(verdict, in.Held)
	}
}

func (b *boltTask) renew(id uint64) {
	if in := b.held.find(id); in != nil {
		if b.relay.Renew(in.Held); in.since != 0 {
			in.since = b.now.UnixNano()
		}
	}
}

// watch keeps time in the pipe off the inputs' time-outs, times out those that have references, and gives up on a bolt that hangs.
func (b *boltTask) watch() {
	b.watched = b.now
	for id := b.window.Read + 2; id <= b.window.Added; id++ { // the first unread input is the one under way
		b.renew(id)
	}
	if !b.settings.TimeoutsOn {
		return
	}
	if b.now.Sub(b.swept) >= min(time.Second, b.settings.Timeout/4) {
		b.swept = b.now
		for _, id := range b.held.ids() {
			in := b.held.find(id)
			if in.since != 0 && time.Duration(b.now.UnixNano()-in.since) >= b.settings.Timeout {
				b.relay.GiveBack(in.Held, fmt.Errorf("a tuple was held for more than the time-out of %s without being settled", b.settings.Timeout))
			} else if in.since != 0 {
				b.relay.Renew(in.Held)
			}
			if !b.relay.Holds(in.Held) {
				b.held.remove(in)
			}
		}
	}
	if patience := max(2*b.settings.Timeout, leastPatience); b.window.Owed() > 0 && b.now.Sub(b.heard) > patience {
		b.over, b.culprit = fmt.Errorf("one call of the bolt has not returned within %s", patience), b.window.Read+1
	}
}

// fate restarts the task if its instance is over. Only the input that it was at work on uses up an attempt.
func (b *boltTask) fate(out *boltOut) error {
	if b.over == nil {
		return nil
	}
	for _, id := range b.held.ids() {
		if in := b.held.find(id); id == b.culprit && in.since == 0 {
			out.Settle(b.over, in.Held)
		} else {
			b.relay.GiveBack(in.Held, b.over)
		}
	}
	b.held = heldInputs{}
	return cmp.Or(b.task.Context().Err(), topology.Restart(b.over))
}
