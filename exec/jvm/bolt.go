package jvm

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/internal/view"
	"github.com/gale/gale/exec/jvm/java"
	"github.com/gale/gale/exec/multilang/child"
	"github.com/gale/gale/exec/topology"
)

const (
	// heartbeatPeriod gives an idle bolt a turn in which to report its metrics.
	heartbeatPeriod = time.Second
	// watchPeriod is how often the time-outs of inputs are looked after.
	watchPeriod = 200 * time.Millisecond
	// leastPatience is how long one call of a bolt may take at least, before its task is restarted.
	leastPatience = time.Minute
	// leastFollowed is how many inputs are worth a wait for the JVM, and followLimit how long that may be for each answer.
	leastFollowed = 32
	followLimit   = 50 * time.Millisecond
)

var (
	errFailed = errors.New("the bolt failed the tuple")
	errLost   = errors.New("the tuple had an object that is not in this JVM")
)

type boltOut = topology.Out[topology.Tuple]

// boltTask sends the Java bolt as much of a batch at once as it can. If that is many inputs it follows the bolt through them: Process waits
// for the answers to its input, so one that is acked within execute passes as a Go bolt's does. Any other is held until the bolt settles it.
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
	// at is the latest input that Process has been given, and done the latest that the bolt is known to have executed.
	// Loose is at for as long as that is neither held nor acked, and otherwise 0.
	at, done, loose uint64
	// passes is what is left of a passMessage.
	passes uint64
	// answered means that a message has been handled since heard was set.
	following, answered bool
	// pace is the bolt's latest mean time for an input.
	pace time.Duration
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
	cause, err := b.over, b.session.Close()
	if cause != nil && err != nil { // status shows only the last error
		return fmt.Errorf("%w; %w", cause, err)
	}
	return err
}

func (b *boltTask) Process(in topology.Tuple, out *boltOut) error {
	if b.at == b.window.Added && !b.send(in, out) {
		b.relay.Defer(out.Hold())
		return nil
	}
	b.at++
	if b.loose = b.at; b.following && !b.relay.Timed() {
		b.follow(out)
	}
	if b.loose != 0 {
		b.hold(out)
		if b.window.Due(len(b.outgoing)) && len(b.outgoing) > 0 {
			b.mark()
			b.receive(out)
		}
	}
	return b.fate(out)
}

// send adds the input to what goes to the bolt, with those that are sure to follow it. It reports false if a barrier cannot wait for room.
func (b *boltTask) send(in topology.Tuple, out *boltOut) bool {
	if b.window.Full() {
		b.waitWhile(func() bool { return b.window.Full() && !b.relay.Overdue() }, out)
		if b.over == nil && b.window.Full() {
			return false
		}
	}
	source, count, flags := in.Source(), 1, uint64(0)
	if b.over == nil {
		count = b.relay.Ahead(b.window.Room())
	}
	if b.relay.Tracked() {
		flags |= trackedFlag
	}
	if b.relay.MayBeKept() && strings.Contains(in.Encoded(), referenceMark) {
		flags |= keepFlag
	}
	index := slices.IndexFunc(b.inputs, func(in java.Input) bool { return in.From == source.Component && in.Stream == source.Stream })
	b.outgoing = b.relay.AppendAhead(appendNumbers(b.outgoing, tuplesMessage, flags, uint64(index), uint64(source.Task), uint64(count)), count)
	b.window.Added += uint64(count)
	if b.following = count >= leastFollowed; b.following {
		b.mark()
	}
	return true
}

// follow handles what the bolt sends until the input under way is acked or held. If the bolt is slow to answer, it follows it no further.
func (b *boltTask) follow(out *boltOut) {
	for until := (time.Time{}); b.loose != 0 && b.over == nil && b.following; {
		if b.step(out) {
			continue
		}
		if b.now = time.Now(); until.IsZero() {
			until = b.now.Add(followLimit)
		}
		b.following = b.now.Before(until) && b.relay.Await(until.Sub(b.now))
	}
}

func (b *boltTask) hold(out *boltOut) {
	b.held.add(input{Held: out.Hold(), id: b.loose})
	b.loose = 0
}

// find returns a held input, or nil. It holds the one under way if that is wanted.
func (b *boltTask) find(id uint64, out *boltOut) *input {
	if id == b.loose {
		b.hold(out)
	}
	return b.held.find(id)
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
	b.now = b.marked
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

// receive handles what the bolt has sent, up to the inputs that Process has yet to be given. It stops at a bound, since a bolt may never pause.
func (b *boltTask) receive(out *boltOut) {
	b.now = time.Now()
	for handled := 0; b.mayRead() && b.step(out); handled++ {
		if handled > 4*child.MostWindow {
			b.task.Wake()
			break
		}
	}
	// An emit may have waited long for room, so the bolt is silent only from a look that has found nothing.
	if b.answered || !b.mayRead() || b.storing.Load() > 0 {
		b.heard, b.answered = time.Now(), false
	}
	if b.over == nil && b.now.Sub(b.watched) >= watchPeriod/2 {
		b.watch()
	}
}

// mayRead reports whether the next message cannot be about an input that Process has yet to be given.
func (b *boltTask) mayRead() bool { return b.done < b.at || b.at == b.window.Added }

// step handles one message, or one input's share of it, and reports whether there was any.
func (b *boltTask) step(out *boltOut) bool {
	switch {
	case b.passes > 0:
		if b.passes, b.done = b.passes-1, b.done+1; b.done == b.loose {
			b.loose, b.window.Read = 0, b.done
		} else {
			b.settle(b.done, nil, out)
		}
	case b.poll():
		b.take(b.unread.kind(), out)
	default:
		return false
	}
	b.answered = true
	return true
}

func (b *boltTask) take(kind byte, out *boltOut) {
	switch kind {
	case emitMessage:
		b.emit(out)
	case passMessage:
		b.passes = b.unread.number()
	case doneMessage:
		b.done = b.unread.number()
		b.executed(b.done, out)
	case ackMessage:
		b.settle(b.unread.number(), nil, out)
	case failMessage:
		b.settle(b.unread.number(), errFailed, out)
	case lostMessage:
		b.settle(b.unread.number(), errLost, out)
	case renewMessage:
		if in := b.find(b.unread.number(), out); in != nil {
			b.relay.Renew(in.Held)
		}
	case keepMessage:
		if in, values := b.find(b.unread.number(), out), b.unread.text(); in != nil {
			b.relay.KeepAs(in.Held, values)
		}
	case syncMessage:
		b.pace, b.heard = cmp.Or(time.Duration(b.unread.number()), b.pace), b.now
		if b.window.Synced(b.now); b.window.Owed() == 0 {
			b.process.printed.Outlived(b.marked)
		}
	default:
		b.handle(kind)
	}
}

func (b *boltTask) emit(out *boltOut) {
	stream, values := b.readEmit()
	if len(b.ids) == 1 && b.ids[0] == 0 && b.done+1 == b.loose {
		stream.EmitFromInput(view.String(values)) // a frame never changes
		return
	}
	b.anchors = b.anchors[:0]
	for _, id := range b.ids {
		if in := b.find(cmp.Or(id, b.done+1), out); in != nil {
			b.anchors = append(b.anchors, in.Held)
		}
	}
	stream.EmitFrom(values, b.anchors)
}

// executed notes that the bolt has got past an input, and returns that if it is held.
func (b *boltTask) executed(id uint64, out *boltOut) *input {
	took, inTurn := b.window.Settled(id, b.now)
	in := b.find(id, out)
	if b.following { // the answers to many come together
		took = b.pace
	}
	if in != nil && inTurn {
		b.relay.Worked(in.Held, took)
	}
	return in
}

func (b *boltTask) settle(id uint64, verdict error, out *boltOut) {
	in := b.executed(id, out)
	if in == nil {
		return
	}
	if b.held.remove(in); errors.Is(verdict, errLost) { // there is nothing to set aside
		b.relay.GiveBack(in.Held, verdict)
	} else {
		out.Settle(verdict, in.Held)
	}
}

// watch keeps time in the pipe off the inputs' time-outs, forgets those that have timed out, and gives up on a bolt that hangs.
func (b *boltTask) watch() {
	b.watched = b.now
	for id := b.done + 2; id <= b.at; id++ { // the first that is not done is the one in execute
		if in := b.held.find(id); in != nil {
			b.relay.Renew(in.Held)
		}
	}
	if !b.settings.TimeoutsOn {
		return
	}
	if b.now.Sub(b.swept) >= time.Second {
		b.swept = b.now
		for _, id := range b.held.ids() {
			if in := b.held.find(id); !b.relay.Holds(in.Held) {
				b.held.remove(in)
			}
		}
	}
	if patience := max(2*b.settings.Timeout, leastPatience); b.window.Owed() > 0 && b.now.Sub(b.heard) > patience {
		b.over, b.culprit = fmt.Errorf("one call of the bolt has not returned within %s", patience), b.done+1
	}
}

// fate restarts the task if its instance is over, once all that was sent to it is held. Only the input that it was at work on uses up an attempt.
func (b *boltTask) fate(out *boltOut) error {
	if b.over == nil || b.at < b.window.Added {
		return nil
	}
	for _, id := range b.held.ids() {
		if in := b.held.find(id); id == b.culprit {
			out.Settle(b.over, in.Held)
		} else {
			b.relay.GiveBack(in.Held, b.over)
		}
	}
	b.held = heldInputs{}
	return cmp.Or(b.task.Context().Err(), topology.Restart(b.over))
}
