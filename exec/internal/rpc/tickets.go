package rpc

import (
	"context"
	"crypto/rand"
	"strconv"
	"strings"
	"sync"

	"github.com/gale/gale/exec/control"
	"github.com/gale/gale/exec/internal/dataflow"
	"github.com/gale/gale/exec/internal/task"
)

// tickets are requests that carry their return address in their tuples, as in Storm's DRPC. A ticket begins with the task that waits.
type tickets struct {
	answers *dataflow.Messages[ticketAnswer]
	// waiting has a channel for each ticket of this worker.
	waiting sync.Map
}

type ticketAnswer struct {
	Ticket string `json:"ticket"`
	Text   []byte `json:"text"`
	Failed bool   `json:"failed,omitempty"`
}

func (ts *tickets) take(_, _ int, answer ticketAnswer) {
	if waiter, found := ts.waiting.LoadAndDelete(answer.Ticket); found {
		waiter.(chan ticketAnswer) <- answer
	}
}

// AwaitAnswer gives start a new ticket, and returns the first answer to it.
func AwaitAnswer(ctx context.Context, t *task.Task, start func(ticket string)) ([]byte, error) {
	ts, ticket, answered := &task.FeatureOf[Feature](t.Shared()).tickets, strconv.Itoa(t.ID)+":"+rand.Text(), make(chan ticketAnswer, 1)
	ts.waiting.Store(ticket, answered)
	defer ts.waiting.Delete(ticket)
	start(ticket)
	select {
	case answer := <-answered:
		if answer.Failed {
			return nil, &control.Refusal{Kind: control.Failed, Message: task.Clipped(string(answer.Text))}
		}
		return answer.Text, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// Answer sends an answer to wherever its ticket is from. One that is no ticket is dropped.
func Answer(w *task.Worker, ticket, text string, failed bool) {
	first, _, _ := strings.Cut(ticket, ":")
	to, err := strconv.Atoi(first)
	if answers := task.FeatureOf[Feature](w).tickets.answers; err == nil && answers != nil && to >= 1 && to <= w.Flow.Layout.TaskCount() {
		answers.Send(to, ticketAnswer{ticket, []byte(text), failed})
	}
}
