package lifecycle

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/consensus/fsm"
	"github.com/gale/gale/exec/control"
	"github.com/gale/gale/exec/tuple"
	"github.com/gale/gale/node/api"
)

// maxCell bounds what one state shows of one key, in bytes.
const maxCell = 32 << 20

// Get reads one key's committed state, of a topology that is running or was killed. Texts are the key's values, as typed.
func (m *Manager) Get(ctx context.Context, name, component string, texts []string) (api.KeyState, error) {
	state, err := m.Log.Sync(ctx)
	if err != nil {
		return api.KeyState{}, err
	}
	slots, err := slotsOf(state, name, component)
	if err != nil {
		return api.KeyState{}, err
	}
	fields := slots[0].Key
	if len(texts) != len(fields) {
		return api.KeyState{}, failure(Invalid, "the key of %q is [%s]: give one value for each field, not %d; --all lists every key", component, strings.Join(fields, ", "), len(texts))
	}
	v := newView(slots, func(q control.Query) (control.Answer, error) {
		answers, err := m.Shards.Read(ctx, m.Log.State(), name, []control.Query{q})
		if err != nil {
			return control.Answer{}, err
		}
		return answers[0], nil
	})
	tooLarge := failure(TooLarge, "the state of that key is larger than the %d MiB that can be shown; --from and --to give it in parts", maxCell>>20)
	for _, key := range readings(texts) {
		var queries []control.Query
		for _, slot := range v.slots {
			q := control.CellQuery(slot, tuple.GroupOf(key), key)
			q.Limit = maxCell
			queries = append(queries, q)
		}
		answers, err := m.Shards.Read(ctx, state, name, queries)
		if err != nil {
			return api.KeyState{}, err
		}
		entries := make([]control.Entries, len(v.slots))
		for i, answer := range answers {
			if entries[i] = answer.Entries; answer.Cut {
				return api.KeyState{}, tooLarge
			}
		}
		shown, err := v.show(key, entries, maxCell, func(shownState) error { return tooLarge })
		if err != nil || len(shown) > 0 {
			return api.KeyState{Key: tuple.New(&tuple.Schema{Fields: fields}, 0, key).AppendJSON(nil), State: shown}, err
		}
	}
	return api.KeyState{}, failure(NotFound, "%q has committed nothing for the key %q", component, texts)
}

func slotsOf(state *fsm.State, name, component string) (slots []conf.Slot, _ error) {
	kept, err := keptUnder(state, name)
	if err != nil {
		return nil, err
	}
	stateful := []string{}
	for _, slot := range kept.Ledger.Slots {
		if slot.Readable() {
			if stateful = append(stateful, slot.Component); slot.Component == component {
				slots = append(slots, slot)
			}
		}
	}
	if slots == nil {
		return nil, failure(NotFound, "%q has no bolt %q with managed state (those with some: %q)", name, component, slices.Compact(stateful))
	}
	return slots, nil
}

// readings returns the keys that typed values may stand for: each is text, or else what it says as JSON or as a time.
func readings(texts []string) []string {
	const most = 64
	keys := []string{""}
	for _, text := range texts {
		meanings := []any{text}
		decoder := json.NewDecoder(strings.NewReader(text))
		decoder.UseNumber()
		var value any
		if at, err := time.Parse(time.RFC3339, text); err == nil {
			meanings = append(meanings, at)
		} else if decoder.Decode(&value) == nil && errors.Is(decoder.Decode(new(any)), io.EOF) {
			meanings = append(meanings, tuple.FromJSON(value))
		}
		var longer []string
		for _, key := range keys {
			for _, meaning := range meanings {
				if encoded, err := new(tuple.Row).Any(meaning).Encoded(); err == nil && len(longer) < most {
					longer = append(longer, key+tuple.Canonical(string(encoded)))
				}
			}
		}
		keys = longer
	}
	return keys
}
