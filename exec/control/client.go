package control

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/rejects"
	"github.com/gale/gale/exec/stats"
	"github.com/gale/gale/transport/rpc"
)

// ErrUnreachable marks a call that the node did not answer.
var ErrUnreachable = errors.New("the node does not answer")

// Dial returns one worker's Host. It connects as needed, so it outlasts a restart of the node.
func Dial(socket, run string, worker int) Host {
	dial := func(ctx context.Context, _, _ string) (net.Conn, error) { return dialSocket(ctx, socket) }
	return &client{
		http: &http.Client{Transport: &http.Transport{DialContext: dial, MaxIdleConnsPerHost: 4}},
		base: fmt.Sprintf("http://node/%s/%d/", url.PathEscape(run), worker),
	}
}

type client struct {
	http *http.Client
	base string
}

func (c *client) Orders(ctx context.Context, seen uint64) (Orders, error) {
	return call(ctx, c, ordersCall, seen)
}

func (c *client) Report(ctx context.Context, report stats.Report) error {
	return tell(ctx, c, reportCall, report)
}

func (c *client) Positions(ctx context.Context, component string) (conf.Positions, error) {
	return call(ctx, c, positionsCall, component)
}

func (c *client) SavePositions(ctx context.Context, change PositionChange) error {
	return tell(ctx, c, savePositionsCall, change)
}

func (c *client) StoreRejected(ctx context.Context, tuples []rejects.Record) error {
	return tell(ctx, c, storeRejectedCall, tuples)
}

func (c *client) Read(ctx context.Context, read Read) ([]Answer, error) {
	return call(ctx, c, readCall, read)
}

func (c *client) Stage(ctx context.Context, stage Stage) (conf.Receipt, error) {
	return call(ctx, c, stageCall, stage)
}

func (c *client) Commit(ctx context.Context, commit conf.Commit) error {
	return tell(ctx, c, commitCall, commit)
}

func (c *client) RollBack(ctx context.Context, rollback RollBack) error {
	return tell(ctx, c, rollBackCall, rollback)
}

func (c *client) Fetch(ctx context.Context, queries Queries) ([]Answer, error) {
	return call(ctx, c, fetchCall, queries)
}

func (c *client) Write(ctx context.Context, write Write) error {
	return tell(ctx, c, writeCall, write)
}

// Post makes it an rpc.Caller, whose one target is the worker's node.
func (c *client) Post(ctx context.Context, _, name string, request []byte) (io.ReadCloser, error) {
	return rpc.Post(ctx, c.http, c.base+name, request)
}

func call[In, Out any](ctx context.Context, c *client, method rpc.Method[In, Out], in In) (Out, error) {
	out, err := method.Call(ctx, c, "the node", in)
	if _, unanswered := errors.AsType[rpc.Unreachable](err); unanswered {
		err = fmt.Errorf("%w: %w", ErrUnreachable, err)
	}
	return out, err
}

func tell[In any](ctx context.Context, c *client, method rpc.Method[In, none], in In) error {
	_, err := call(ctx, c, method, in)
	return err
}
