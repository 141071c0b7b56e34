package engine

import (
	"encoding/json"
	"slices"

	"github.com/gale/gale/exec/tuple"
)

// owedLetters bounds the letters that wait for a link. Older ones are about things that have timed out.
const owedLetters = 64 << 10

// A letter goes to a task, or to a whole worker, outside the streams: it needs no edge and no credit.
// Those from one sender keep their order, but may be lost with a link or a move, as tuples are.
type letter struct {
	// To is a task, or 0 for the worker.
	To int `json:"to,omitempty"`

	Complete *completion `json:"complete,omitempty"`
	// Forget ends a request for a task that has memory for it.
	Forget *tuple.Root `json:"forget,omitempty"`
	Sync   *syncLetter `json:"sync,omitempty"`

	Halt     *haltOrder `json:"halt,omitempty"`
	Crowding *crowding  `json:"crowding,omitempty"`
}

func (l letter) frame() []byte {
	encoded, _ := json.Marshal(l) // plain data always encodes
	return append([]byte{frameLetter}, encoded...)
}

// mail sends a letter to its task. Any goroutine may call it.
func (e *Engine) mail(l letter) {
	v := e.view.Load()
	if p := v.peers[v.workerOf[l.To]]; p != nil {
		e.activity.Add(1)
		p.sendLetter(l.frame())
	} else {
		e.deliver(l, e.Worker)
	}
}

// mailPeers sends a letter to every other worker.
func (e *Engine) mailPeers(l letter) {
	for _, p := range e.view.Load().peers {
		p.sendLetter(l.frame())
	}
}

func (p *peer) sendLetter(frame []byte) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.session != nil {
		p.session.Control.Send(frame, "")
	} else if p.letters = append(p.letters, frame); len(p.letters) > owedLetters {
		p.letters = p.letters[1:]
	}
}

func (e *Engine) deliver(l letter, worker int) {
	switch t := e.view.Load().task(l.To); {
	case l.Halt != nil:
		e.halts.add(*l.Halt, e.now())
	case l.Crowding != nil && uint(l.Crowding.Cycle) < uint(len(e.cycles)):
		e.cycles[l.Crowding.Cycle].setCrowded(worker, l.Crowding.Crowded)
	case t != nil && l.Sync != nil && l.Sync.Want != nil:
		if p := t.publisher.Load(); p != nil { // one that opens later has its subscribers ask again
			p.want(l.Sync.From, *l.Sync.Want)
		}
	case t != nil:
		e.activity.Add(1)
		in := t.x.inbox
		in.mu.Lock()
		in.mail = append(in.mail, l)
		in.hasMail.Store(true)
		in.mu.Unlock()
		signal(in.wake)
	}
}

// takeMail removes some of the letters that wait.
func (x *executor) takeMail(wanted func(letter) bool) (taken []letter) {
	x.mu.Lock()
	defer x.mu.Unlock()
	x.mail = slices.DeleteFunc(x.mail, func(l letter) bool {
		if wanted(l) {
			taken = append(taken, l)
		}
		return wanted(l)
	})
	x.published.idle = false
	x.hasMail.Store(len(x.mail) > 0)
	return taken
}

// readMail is called between the calls of the tasks' code.
func (x *executor) readMail() {
	if !x.hasMail.Load() || x.stopping() {
		return
	}
	for _, l := range x.takeMail(func(letter) bool { return true }) {
		switch t := x.task(l.To); {
		case l.Complete != nil:
			t.complete(*l.Complete)
		case l.Forget != nil:
			t.forget(*l.Forget)
		case l.Sync != nil && t.spout != nil:
			t.recoverSpout(t.takeSync(*l.Sync))
		case l.Sync != nil:
			t.recoverBolt(t.takeSync(*l.Sync))
		}
	}
}
