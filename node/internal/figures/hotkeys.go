package figures

import (
	"cmp"
	"slices"

	"github.com/gale/gale/exec/stats"
	"github.com/gale/gale/node/api"
)

// hotKeys returns the commonest keys of the recent input, commonest first.
func (l *metrics) hotKeys() (keys []api.HotKey) {
	for f, rows := range l.Levels {
		if kind, key := f.Split(); kind == stats.HotKey {
			keys = append(keys, api.HotKey{Key: key, Share: ratio(rows, l.Levels[stats.Keyed])})
		}
	}
	slices.SortFunc(keys, func(a, b api.HotKey) int { return cmp.Or(cmp.Compare(b.Share, a.Share), cmp.Compare(a.Key, b.Key)) })
	return keys[:min(len(keys), stats.HotKeys)]
}

// dropColdKeys keeps a snapshot from growing with a component's tasks.
func (l *metrics) dropColdKeys() {
	hot := l.hotKeys()
	for f := range l.Levels {
		if kind, key := f.Split(); kind == stats.HotKey && !slices.ContainsFunc(hot, func(k api.HotKey) bool { return k.Key == key }) {
			delete(l.Levels, f)
		}
	}
}
