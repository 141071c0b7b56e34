// Package statesync keeps each subscriber's share of a set of records in step with the tasks of a state spout.
// It has no clock, lock or I/O.
//
// A subscriber names the last page that it took from a publisher, and gets the next: so one is in flight, and any may be lost.
// A publisher that does not know that page lists the whole share. Pages make up rounds, each of which is frozen when
// it begins and applied when it is complete.
package statesync

// Token names a page. It is random, so that it means nothing to another start of either side.
type Token uint64

// Change sets a record, or removes it.
type Change struct {
	ID      string
	Record  string
	Removed bool
}

// Page is part of a round. A Full round replaces all that came from its publisher.
type Page struct {
	After, Token      Token
	First, Last, Full bool
	Changes           []Change
}
