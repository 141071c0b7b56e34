package control

import (
	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/rejects"
	"github.com/gale/gale/exec/stats"
	"github.com/gale/gale/transport/rpc"
)

// The calls of a Host.
const (
	ordersCall        = rpc.Method[uint64, Orders]("orders")
	reportCall        = rpc.Method[stats.Report, none]("report")
	positionsCall     = rpc.Method[string, conf.Positions]("positions")
	savePositionsCall = rpc.Method[PositionChange, none]("save-positions")
	storeRejectedCall = rpc.Method[[]rejects.Record, none]("store-rejected")
	readCall          = rpc.Method[Read, answered]("read")
	stageCall         = rpc.Method[Stage, conf.Receipt]("stage")
	commitCall        = rpc.Method[conf.Commit, none]("commit")
	rollBackCall      = rpc.Method[RollBack, none]("roll-back")
	fetchCall         = rpc.Method[Queries, answered]("fetch")
	writeCall         = rpc.Method[Write, none]("write")
)

type none struct{}
