package state

import (
	"encoding/binary"
	"slices"

	"github.com/gale/gale/exec/control"
	"github.com/gale/gale/exec/internal/view"
	"github.com/gale/gale/exec/tuple"
)

// appendLog is one transaction's entries, each as three texts: its cell's key, its sort key and its value.
// Most are never read before they have settled, and so are never given a cell and a page.
type appendLog struct {
	number  uint64
	entries []byte
}

// Append is Add for a call that is never undone. It keeps no part of its arguments.
func (a *Archive) Append(at int64, key, sortKey, value string) error {
	if err := checkEntry(sortKey, value); err != nil {
		return err
	}
	s := a.entries.scope
	if len(a.logs) == 0 || a.logs[len(a.logs)-1].number != s.Number {
		a.logs = append(a.logs, appendLog{number: s.Number})
	}
	log := &a.logs[len(a.logs)-1]
	before := len(log.entries)
	log.entries = append(appendTime(binary.AppendUvarint(log.entries, uint64(timeSize+len(key))), at), key...)
	log.entries = tuple.AppendText(tuple.AppendText(log.entries, sortKey), value)
	grown := len(log.entries) - before
	s.Touches, s.changed, s.cached = s.Touches+1, s.changed+grown, s.cached+grown
	a.countNew(at, len(key)+len(sortKey)+len(value))
	return nil
}

// each calls a function with strings that are parts of the log, which nothing overwrites.
func (l *appendLog) each(entry func(key, sortKey, value string)) {
	for r := (tuple.Reader{Rest: view.String(l.entries)}); r.Rest != ""; {
		entry(r.Text(), r.Text(), r.Text())
	}
}

// index moves the logs into pages, which stay until their transactions have settled.
func (a *Archive) index() {
	t, s := &a.entries, a.entries.scope
	for _, log := range a.logs {
		s.cached -= len(log.entries)
		log.each(func(key, sortKey, value string) {
			c := t.cell(key)
			if at := t.coverNew(c, sortKey); log.number == s.Number {
				t.put(c, at, sortedEntry{key: sortKey, value: value, changed: true})
			} else {
				t.pin(c, at, sortedEntry{key: sortKey, value: value, stored: true}, log.number)
			}
		})
	}
	a.logs = nil
}

func (a *Archive) sealLogs(changes *Changes) {
	s := a.entries.scope
	if last := len(a.logs) - 1; last >= 0 && a.logs[last].number == s.Number {
		a.logs[last].each(func(key, sortKey, value string) {
			var group int
			s.key, group = a.entries.appendPrefix(s.key[:0], key)
			s.key, s.value = append(s.key, sortKey...), append(control.AppendExpiry(s.value[:0], 0), value...)
			changes.Put(group, s.key, s.value)
		})
	}
	a.logs = slices.DeleteFunc(a.logs, func(log appendLog) bool {
		if log.number <= s.Settled {
			s.cached -= len(log.entries)
		}
		return log.number <= s.Settled
	})
}
