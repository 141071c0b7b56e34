package lifecycle

import (
	"encoding/json"
	"fmt"
	"iter"
	"slices"
	"strings"
	"time"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/control"
	"github.com/gale/gale/exec/multilang/large"
	"github.com/gale/gale/exec/tuple"
	"github.com/gale/gale/exec/window"
)

// view turns what a bolt has stored for a key into JSON.
type view struct {
	// slots are those that are read for each key.
	slots []conf.Slot
	// builtin is nil unless the bolt is one whose states mean nothing to a user as they are stored.
	builtin *window.Viewer
	// large is nil unless the bolt is a script. It is read where a value refers to it.
	large *conf.Slot
	read  func(control.Query) (control.Answer, error)
}

// shownState is by the name of each state that has anything.
type shownState = map[string]json.RawMessage

func newView(slots []conf.Slot, read func(control.Query) (control.Answer, error)) *view {
	v := &view{slots: slots, read: read}
	if at := slices.IndexFunc(slots, func(s conf.Slot) bool { return s.Display == large.Entries }); at >= 0 {
		v.large, v.slots = &slots[at], slices.Delete(slices.Clone(slots), at, at+1)
	} else {
		v.builtin = window.NewViewer(slots)
	}
	return v
}

// show takes the entries of each slot. It returns the last part of the JSON, having passed on any earlier ones of about a size.
func (v *view) show(key string, entries []control.Entries, size int, part func(shownState) error) (shownState, error) {
	shown, now := shownState{}, time.Now()
	switch {
	case v.builtin != nil:
		name, text, err := v.builtin.Show(key, func(state string) iter.Seq2[string, string] {
			if at := slices.IndexFunc(v.slots, func(s conf.Slot) bool { return s.Name == state }); at >= 0 {
				return liveEntries(entries[at], now)
			}
			return liveEntries(nil, now)
		})
		if text != nil {
			shown[name] = text
		}
		return shown, err
	case v.large != nil:
		w := scriptWriter{view: v, key: key, size: size, part: part}
		w.open("", "{}")
		for name, value := range liveEntries(entries[0], now) {
			if err := w.add(labelOf(valueOf(name).String()), valueOf(value)); err != nil {
				return nil, err
			}
		}
		if len(w.text) > 1 {
			shown[large.Names] = append(w.text, '}')
		}
		return shown, nil
	}
	for i, slot := range v.slots {
		if text := showPlain(slot.Kind, entries[i], now); text != nil {
			shown[slot.Name] = text
		}
	}
	return shown, nil
}

// liveEntries yields the rest of each stored key after its cell, and the value.
func liveEntries(entries control.Entries, now time.Time) iter.Seq2[string, string] {
	return func(yield func(string, string) bool) {
		for key, stored := range entries.All() {
			_, sub := control.SplitCell(key)
			if _, value, live := control.SplitExpiry(stored, now); live && !yield(string(sub), string(value)) {
				return
			}
		}
	}
}

func valueOf(encoded string) tuple.Value { return tuple.New(nil, 0, encoded).At(0) }

func labelOf(name string) string {
	quoted, _ := json.Marshal(name) // strings always encode
	return string(quoted) + ":"
}

// showPlain returns one key's state as JSON, or nil if it has none.
func showPlain(kind conf.StateKind, entries control.Entries, now time.Time) json.RawMessage {
	var items []string
	for sub, value := range liveEntries(entries, now) {
		item := string(valueOf(value).AppendJSON(nil))
		if kind == conf.MapState {
			item = labelOf(valueOf(sub).String()) + item
		}
		items = append(items, item)
	}
	if len(items) == 0 {
		return nil
	}
	return fmt.Appendf(nil, map[conf.StateKind]string{conf.ValueState: "%s", conf.MapState: "{%s}", conf.ListState: "[%s]", conf.SortedState: "[%s]"}[kind], strings.Join(items, ","))
}

// scriptWriter puts a script's large values back in their places. Each part is whole JSON, which opens again what the last had to close.
type scriptWriter struct {
	*view
	key  string
	size int
	part func(shownState) error
	text []byte
	// openings has the text with which each value that is open began, and closings its last bracket.
	openings []string
	closings []byte
}

func (w *scriptWriter) open(label, brackets string) {
	w.text = append(w.text, label+brackets[:1]...)
	w.openings, w.closings = append(w.openings, label+brackets[:1]), append(w.closings, brackets[1])
}

func (w *scriptWriter) add(label string, value tuple.Value) error {
	if last := w.text[len(w.text)-1]; last != '{' && last != '[' && len(w.text) < w.size {
		w.text = append(w.text, ',')
	} else if last != '{' && last != '[' {
		for _, closing := range slices.Backward(w.closings) {
			w.text = append(w.text, closing)
		}
		if err := w.part(shownState{large.Names: w.text}); err != nil {
			return err
		}
		w.text = []byte(strings.Join(w.openings, ""))
	}
	if ref, isRef := large.RefOf(value); isRef {
		return w.addLarge(label, ref)
	}
	w.text = value.AppendJSON(append(w.text, label...))
	return nil
}

func (w *scriptWriter) addLarge(label string, ref large.Ref) error {
	w.open(label, map[bool]string{false: "{}", true: "[]"}[ref.List])
	group := tuple.GroupOf(w.key)
	prefix := slices.Clip(control.AppendCell(nil, w.large.ID, group, w.key))
	c := cursor{read: w.read, shard: group / control.GroupsPerShard, from: append(prefix, ref.Start()...), to: append(prefix, ref.End()...)}
	for {
		if head, err := c.head(); err != nil {
			return err
		} else if head == nil {
			break
		}
		entry := c.page[0]
		if c.page, label = c.page[1:], ""; !ref.List {
			label = labelOf(large.NameOf(tuple.SortKey(entry.key[len(prefix):])))
		}
		_, value, _ := control.SplitExpiry(entry.value, time.Time{})
		if err := w.add(label, valueOf(string(value))); err != nil {
			return err
		}
	}
	last := len(w.closings) - 1
	w.text, w.openings, w.closings = append(w.text, w.closings[last]), w.openings[:last], w.closings[:last]
	return nil
}
