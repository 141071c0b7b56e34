package state

import (
	"reflect"
	"slices"
	"time"
)

// undoLog has what one table held before each change of the latest step that changed it.
type undoLog[E any] struct {
	step    uint64
	entries []E
}

func (l *undoLog[E]) add(s *Scope, before E) { *l.next(s) = before }

// next adds an entry, whose fields its caller must all set.
func (l *undoLog[E]) next(s *Scope) *E {
	count := len(l.entries)
	if l.step != *s.Step {
		l.step, count = *s.Step, 0
	}
	if count == cap(l.entries) {
		l.entries = append(l.entries[:count], *new(E))
	}
	l.entries = l.entries[:count+1]
	return &l.entries[count]
}

func (l *undoLog[E]) stepped(s *Scope) bool { return l.step == *s.Step && len(l.entries) > 0 }

func (l *undoLog[E]) undo(s *Scope, restore func(*E) bool) (whole bool) {
	whole = true
	for i := len(l.entries) - 1; i >= 0 && l.step == *s.Step; i-- {
		whole = restore(&l.entries[i]) && whole
	}
	l.entries = nil
	return whole
}

// Stepped reports whether the step under way has changed anything.
func (s *Scope) Stepped() bool { return slices.ContainsFunc(s.tables, table.stepped) }

// Undo takes back the changes of the step under way. If it reports false, the transaction must be rolled back.
func (s *Scope) Undo() (whole bool) {
	whole = true
	for _, t := range s.tables {
		whole = t.undo() && whole
	}
	return whole
}

// deepCopy is the encoding of a value that refers to other memory.
type deepCopy struct{ encoded []byte }

// notCopied stands for a value that can no longer be restored.
var notCopied = new(deepCopy)

// mostCopied is the size of a value beyond which a scope copies no more unless it is Careful.
const mostCopied = 512

func (c Coding[T]) copies(s *Scope) bool { return s.Careful || !c.Uncopied && !s.large }

func (c Coding[T]) copy(s *Scope, value *T) *deepCopy {
	if c.copies(s) {
		if encoded, err := c.Append(make([]byte, 0, 64), value); err == nil {
			s.large = s.large || len(encoded) > mostCopied
			return &deepCopy{encoded}
		}
	}
	return notCopied
}

func (c Coding[T]) restore(from *deepCopy, value *T) bool {
	if from == nil || from == notCopied {
		return from == nil
	}
	*value = *new(T)
	return c.Decode(string(from.encoded), value) == nil
}

// Refers reports whether a copy of a value of a type shares memory with it that can change.
func Refers(t reflect.Type) bool {
	switch t.Kind() {
	case reflect.Slice, reflect.Map, reflect.Pointer, reflect.Interface:
		return true
	case reflect.Array:
		return Refers(t.Elem())
	case reflect.Struct:
		for field := range t.Fields() {
			if t != reflect.TypeFor[time.Time]() && Refers(field.Type) {
				return true
			}
		}
	}
	return false
}
