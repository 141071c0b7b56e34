package conf

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
)

// Misspelt warns of each topology.* key that is nearly one that gale reads, and so is probably meant to be.
func (t *Topology) Misspelt() (warnings []string) {
	known := append([]string{KeyTaskHooks}, settingKeys...)
	// Storm's own keys that are as near as a slip would be.
	storms := []string{"topology.component.resources.offheap.memory.mb"}
	keys := t.Config
	for _, c := range t.Components {
		keys = keys.With(c.Config)
	}
	if _, nested := keys["topology"].(map[string]any); nested {
		warnings = append(warnings, `gale does not read the keys nested under "topology"; write each whole, such as `+KeyWorkers)
	}
	for _, key := range slices.Sorted(maps.Keys(keys)) {
		name, ours := strings.CutPrefix(strings.ToLower(key), "topology.")
		if !ours || slices.Contains(known, key) || slices.Contains(storms, key) {
			continue
		}
		// The prefix that all share must not buy a short name more slips.
		if i := slices.IndexFunc(known, func(k string) bool {
			k = strings.TrimPrefix(k, "topology.")
			return name+".secs" == k || levenshtein.ComputeDistance(name, k) <= min(2+len(k)/16, (len(name)+1)/3)
		}); i >= 0 {
			warnings = append(warnings, fmt.Sprintf("gale does not read %s; did you mean %q?", key, known[i]))
		}
	}
	return warnings
}
