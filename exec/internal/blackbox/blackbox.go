// Package blackbox finds the tuple that keeps ending a worker's process.
//
// Nothing in a process survives os.Exit or a stack overflow, and the spout may die with it, so attempts cannot be
// counted as for other failures. A worker that has died twice in a short time instead notes each input, before
// it is processed, in a mapped file. Its next start reads there what was under way.
package blackbox

import (
	"encoding/binary"
	"errors"
	"os"
	"path/filepath"
	"sync/atomic"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

const (
	// BlindCrashes is how many crashes go by before inputs are noted.
	BlindCrashes = 2
	// Steady is how long a worker must run for its crashes to be forgotten.
	Steady = 5 * time.Minute

	// The file is 64-bit words: the count of starts without a clean end, the inputs that were under way
	// at recent crashes, and one slot for each executor id. It means nothing once the worker has stopped.
	remembered = 1024
	firstSlot  = 1 + remembered
)

// Box is one start of one worker's record. A nil Box watches nothing.
type Box struct {
	path     string
	words    []atomic.Uint64
	strikes  map[uint64]int
	watching atomic.Bool
}

// Open reads what earlier starts left at path. Executor ids are below slots.
func Open(path string, slots int) (*Box, error) {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return nil, err
	}
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	words := make([]uint64, firstSlot+slots)
	_ = binary.Read(file, binary.NativeEndian, words) // a new or short file leaves them zero
	b := &Box{path: path, strikes: map[uint64]int{}}
	b.watching.Store(words[0] >= BlindCrashes)
	next := make([]uint64, len(words))
	next[0] = words[0] + 1
	var suspects []uint64
	for _, fingerprint := range words[1:] {
		if fingerprint != 0 {
			suspects = append(suspects, fingerprint)
			b.strikes[fingerprint]++
		}
	}
	copy(next[1:], suspects[max(0, len(suspects)-remembered):])
	// Writing every byte now means that a full disk is an error here, and not a fault in the mapping.
	encoded, _ := binary.Append(nil, binary.NativeEndian, next)
	if _, err := file.WriteAt(encoded, 0); err != nil {
		return nil, err
	}
	mapped, err := unix.Mmap(int(file.Fd()), 0, len(encoded), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
	if err != nil {
		return nil, err
	}
	b.words = unsafe.Slice((*atomic.Uint64)(unsafe.Pointer(&mapped[0])), len(next)) // mapped for the life of the process
	return b, nil
}

// Watching reports whether inputs should be noted.
func (b *Box) Watching() bool { return b != nil && b.watching.Load() }

// Strikes returns how many crashes an input was under way at.
func (b *Box) Strikes(fingerprint uint64) int { return b.strikes[fingerprint] }

// Note records what an executor is doing, or nothing for 0, and returns what it was.
func (b *Box) Note(executor int, fingerprint uint64) uint64 {
	return b.words[firstSlot+executor].Swap(fingerprint)
}

// Forget makes this start the first.
func (b *Box) Forget() {
	b.watching.Store(false)
	b.words[0].Store(1)
	for i := range remembered {
		b.words[1+i].Store(0)
	}
}

// Close marks a clean end.
func (b *Box) Close() error {
	if err := os.Remove(b.path); !errors.Is(err, os.ErrNotExist) {
		return err
	}
	return nil
}
