// Package route holds the decisions about where tuples go and how many may be on their way. It does no I/O.
package route

import "github.com/gale/gale/exec/tuple"

// Owner returns which of n tasks owns a key's hash. Each task owns one range of key groups.
func Owner(hash uint64, n int) int { return tuple.KeyGroup(hash) * n / tuple.KeyGroups }

// PartialKey gives each key two tasks, and each tuple to whichever of them this sender has used less.
type PartialKey struct{ sent []uint64 }

// NewPartialKey makes the grouping over n tasks.
func NewPartialKey(n int) *PartialKey { return &PartialKey{sent: make([]uint64, n)} }

// Choose returns the task for the next tuple with this key.
func (p *PartialKey) Choose(hash uint64) int {
	n := len(p.sent)
	choice := Owner(hash, n)
	other := (choice + 1 + int((hash&0xffffffff)*uint64(n-1)>>32)) % n
	if p.sent[other] < p.sent[choice] {
		choice = other
	}
	p.sent[choice]++
	return choice
}
