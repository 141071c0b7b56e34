package jvm

import (
	"errors"

	"github.com/cenkalti/backoff/v5"

	"github.com/gale/gale/exec/internal/failure"
	"github.com/gale/gale/exec/internal/task"
	"github.com/gale/gale/exec/topology"
	"github.com/gale/gale/exec/tuple"
)

// storagePrefix keeps the JVM's keys apart from those of other components.
const storagePrefix = "jvm/"

var errClosed = errors.New("the task has been closed")

// store serves a call of storage, and tries for as long as that is unavailable. Any goroutine may call it, also on a nil session.
func (s *session) store(kind byte, body frame) ([]byte, error) {
	if s == nil {
		return nil, errClosed
	}
	s.storing.Add(1)
	defer s.storing.Add(-1)
	s.noteWant()
	select {
	case <-s.started:
	case <-s.link.closed:
		return nil, errClosed
	}
	pauses := backoff.NewExponentialBackOff()
	pauses.InitialInterval, pauses.MaxInterval = failure.Backoff(1), failure.SlowestRetry
	return backoff.Retry(s.task.Context(), func() ([]byte, error) {
		answer, err := callStorage(s.task.Storage(), kind, body)
		if err != nil && !task.Is[*task.UnavailableError](err) {
			return nil, backoff.Permanent(err)
		}
		return answer, err
	}, backoff.WithBackOff(pauses), backoff.WithMaxElapsedTime(0))
}

func callStorage(storage *topology.Storage, kind byte, body frame) ([]byte, error) {
	answer := tuple.AppendText(nil, "")
	if kind == listMessage {
		for entry, err := range storage.List(storagePrefix + body.text()) {
			if err != nil {
				return nil, err
			}
			answer = tuple.AppendText(tuple.AppendText(answer, entry.Key[len(storagePrefix):]), string(entry.Value))
		}
		return answer, nil
	}
	var entries []topology.Entry
	for len(body) > 0 {
		key, set, value := body.text(), body.kind() != 0, body.bytes()
		if !set {
			value = nil
		}
		entries = append(entries, topology.Entry{Key: storagePrefix + key, Value: value})
	}
	return answer, storage.Write(entries...)
}
