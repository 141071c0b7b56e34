package state

import "golang.org/x/sys/unix"

// preferHugePages spares a table that is read at random most of its walks of the page table.
func preferHugePages(memory []byte) { _ = unix.Madvise(memory, unix.MADV_HUGEPAGE) }
