package statespout

import (
	"context"
	"time"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/connector/sql"
	"github.com/gale/gale/exec/topology"
)

// listTime bounds one reading of a table, so that a server which has stopped answering is an outage.
const listTime = 5 * time.Minute

// TableOptions say which table a state spout follows, and how often it is read.
type TableOptions struct {
	Columns
	URL, Table string
	Every      time.Duration
}

// AddTable adds a state spout that follows a table or a view of SQLite, PostgreSQL or MySQL. Only what has changed is sent on.
func AddTable(t *topology.Topology, id string, options TableOptions) (*Rows, error) {
	listing, err := sql.NewListing(options.URL, options.Table, options.all())
	if err != nil {
		return nil, &conf.Problem{Component: id, Key: "url", Message: err.Error()}
	}
	c := topology.AddStateSpout(t, id, 1, func() *table { return &table{options, listing} }).Outputs(options.all()...).Stateless()
	if listing.File() != "" {
		c.Reads(listing.File())
	}
	return c, nil
}

type table struct {
	TableOptions
	listing sql.Listing
}

func (t *table) List(ctx context.Context, out *topology.StateOut[topology.Tuple]) error {
	ctx, cancel := context.WithTimeout(ctx, listTime)
	defer cancel()
	if err := t.listing.Read(ctx, adder(t.Key, out.AddValues)); err != nil {
		return topology.Unavailable(err)
	}
	return nil
}

func (t *table) Poll(ctx context.Context, _ *topology.StateOut[topology.Tuple]) error {
	_ = sleep(ctx, t.Every) // the spout stops if ctx has ended
	return topology.ErrRelist
}
