package control

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/transport/message"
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

func (c *client) Orders(ctx context.Context, seen uint64) (orders Orders, err error) {
	err = c.call(ctx, "orders", seen, &orders)
	return orders, err
}

func (c *client) Report(ctx context.Context, report conf.Report) error {
	return c.call(ctx, "report", report, new(any))
}

func (c *client) Positions(ctx context.Context, component string) (positions conf.Positions, err error) {
	err = c.call(ctx, "positions", component, &positions)
	return positions, err
}

func (c *client) SavePositions(ctx context.Context, change PositionChange) error {
	return c.call(ctx, "save-positions", change, new(any))
}

func (c *client) StoreRejected(ctx context.Context, tuples []conf.Rejected) error {
	return c.call(ctx, "store-rejected", tuples, new(any))
}

func (c *client) Read(ctx context.Context, read Read) (answers []Answer, err error) {
	err = c.call(ctx, "read", read, (*answered)(&answers))
	return answers, err
}

func (c *client) Stage(ctx context.Context, stage Stage) (receipt conf.Receipt, err error) {
	err = c.call(ctx, "stage", stage, &receipt)
	return receipt, err
}

func (c *client) Commit(ctx context.Context, commit conf.Commit) error {
	return c.call(ctx, "commit", commit, new(any))
}

func (c *client) RollBack(ctx context.Context, rollback RollBack) error {
	return c.call(ctx, "roll-back", rollback, new(any))
}

func (c *client) call(ctx context.Context, name string, in, out any) error {
	var body bytes.Buffer
	if err := message.Write(&body, in); err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, c.base+name, &body)
	if err != nil {
		return err
	}
	response, err := c.http.Do(request)
	if err != nil {
		return fmt.Errorf("%w: %w", ErrUnreachable, errors.Unwrap(err))
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	if err != nil {
		return fmt.Errorf("%w: %w", ErrUnreachable, err)
	}
	if response.StatusCode != http.StatusOK {
		return errors.New(string(bytes.TrimSpace(answer)))
	}
	return message.Read(bytes.NewReader(answer), out)
}
