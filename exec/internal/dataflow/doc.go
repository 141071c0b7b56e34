// Package dataflow is the kernel: it moves batches of rows between operators, in one worker and between workers.
//
// An executor is one goroutine that runs one Operator. What the operator emits is staged in an Output, where it can still be
// taken back. Flushing that routes the rows into lanes, one for each executor downstream. A full lane leaves as a batch over the
// pair's edge, which counts credit and keeps the batch until the receiver has finished it. Marks travel in order with batches.
//
// Rows carry tags, and each has an id. The kernel gives neither any meaning: acks, transactions, calls, windows and taps are built on it.
package dataflow
