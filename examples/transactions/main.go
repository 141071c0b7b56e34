// Transactions keeps account balances exactly once, with a spout and a committer of its own.
//
//	gale run examples/transactions --data-dir bank
//
// Kill it at any moment and run it again: statement.json ends the same.
package main

import (
	"github.com/gale/gale/exec/topology"
)

// Transfer is money into an account or, when negative, out of it.
type Transfer struct {
	Account string
	Cents   int64
}

// Overdraft is a transfer that took an account below zero.
type Overdraft struct {
	Account string
	Balance int64
}

var balance = topology.NewValue[int64]("balance")

func book(in Transfer, out *topology.Out[Overdraft]) error {
	cents := balance.Edit(out)
	before := *cents
	if *cents += in.Cents; before >= 0 && *cents < 0 {
		out.Emit(Overdraft{in.Account, *cents})
	}
	return nil
}

func build(transfers uint64, path string) *topology.Topology {
	t := topology.New("transactions")
	source := topology.AddSpout(t, "transfers", 1, func() *journal { return &journal{length: transfers} })
	overdrafts := topology.AddFunc(t, "book", 2, book, source.Fields("account")).Keeps(balance)
	topology.AddBolt(t, "statement", 1, func() *statement { return &statement{path: path} }, overdrafts.Global()).Writes(path)
	return t
}

func main() { topology.Main(build(20_000_000, "statement.json")) }
