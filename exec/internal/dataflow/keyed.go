package dataflow

import "github.com/gale/gale/exec/tuple"

// Owner returns which of n tasks owns a key's hash. Each task owns one range of key groups.
func Owner(hash uint64, n int) int { return int(uint(tuple.KeyGroup(hash)*n) / tuple.KeyGroups) }

// PartialKey gives each key two tasks, and each tuple to whichever of them this sender has used less.
type PartialKey struct{ sent []uint64 }

// NewPartialKey makes the grouping over n tasks.
func NewPartialKey(n int) *PartialKey { return &PartialKey{sent: make([]uint64, n)} }

// Pair returns the two of n tasks that share a key under PartialKey. They are the same only if n is 1.
func Pair(hash uint64, n int) (first, second int) {
	first = Owner(hash, n)
	return first, (first + 1 + int((hash&0xffffffff)*uint64(n-1)>>32)) % n
}

// Choose returns the task for the next tuple with this key.
func (p *PartialKey) Choose(hash uint64) int {
	choice, other := Pair(hash, len(p.sent))
	if p.sent[other] < p.sent[choice] {
		choice = other
	}
	p.sent[choice]++
	return choice
}
