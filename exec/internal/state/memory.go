package state

import (
	"reflect"
	"runtime"
	"slices"
	"sync/atomic"
	"unsafe"

	"golang.org/x/sys/unix"
)

// block is an array that, if it is large and has no pointers, is outside Go's heap. The collector lets garbage grow
// to the size of the heap, so there it would take twice its size. Its items last as long as the block is referred to.
type block[T any] struct {
	items  []T
	mapped *mapping
}

type mapping struct {
	memory  []byte
	cleanup runtime.Cleanup
}

const leastMapped = 256 << 10

func newBlock[T any](count int) block[T] {
	if size := count * int(unsafe.Sizeof(*new(T))); size >= leastMapped && !hasPointers(reflect.TypeFor[T]()) {
		if memory, err := unix.Mmap(-1, 0, size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_ANON|unix.MAP_PRIVATE); err == nil {
			preferHugePages(memory)
			Mapped.Add(int64(size))
			b := block[T]{unsafe.Slice((*T)(unsafe.Pointer(&memory[0])), count), &mapping{memory: memory}}
			b.mapped.cleanup = runtime.AddCleanup(b.mapped, unmap, memory)
			return b
		}
	}
	return block[T]{items: make([]T, count)}
}

// Mapped is the bytes that the process has outside Go's heap.
var Mapped atomic.Int64

func unmap(memory []byte) {
	Mapped.Add(-int64(len(memory)))
	_ = unix.Munmap(memory) // it fails only for memory that was not mapped
}

// free spares a block that nothing else refers to the wait for the collector.
func (b block[T]) free() {
	if b.mapped != nil {
		b.mapped.cleanup.Stop()
		unmap(b.mapped.memory)
	}
}

// reserve makes room for that many items, and keeps those that it has.
func (b *block[T]) reserve(count int) {
	if count > len(b.items) {
		grown := newBlock[T](max(count, len(b.items)*3/2, 16))
		copy(grown.items, b.items)
		*b = grown
	}
}

func hasPointers(t reflect.Type) bool {
	switch t.Kind() {
	case reflect.Array:
		return hasPointers(t.Elem())
	case reflect.Struct:
		return slices.ContainsFunc(slices.Collect(t.Fields()), func(f reflect.StructField) bool { return hasPointers(f.Type) })
	}
	return t.Kind() < reflect.Bool || t.Kind() > reflect.Complex128
}
