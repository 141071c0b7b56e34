package tuple

import "strings"

// Arena turns bytes into strings that never change, with one allocation for many.
type Arena struct{ chunk strings.Builder }

// Keep returns a copy.
func (a *Arena) Keep(data []byte) string {
	if a.chunk.Cap()-a.chunk.Len() < len(data) {
		a.chunk.Reset()
		a.chunk.Grow(max(len(data), 16<<10))
	}
	a.chunk.Write(data)
	all := a.chunk.String()
	return all[len(all)-len(data):]
}
