// Package cdc follows a PostgreSQL table: its rows, and then its changes, as revisions.
//
// A spout reads the server's log, and a bolt keeps a copy of the table in managed state. The copy has what the log lacks:
// a row's old values, and large ones that did not change. It also makes it harmless to read the table again, since only
// differences are emitted. So that is the one answer to a lost slot, a failover, a rewind and an altered table.
package cdc

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/connector/internal/feed"
	"github.com/gale/gale/exec/topology"
)

// Options say which table to follow.
type Options struct {
	// URL is postgres://…, as for the sql bolt. Table may be SCHEMA.TABLE.
	URL, Table string
	// Fields are the columns to emit. With none, the server is asked for them all when the topology is described.
	Fields []string
	// Slot names the replication slot and the publication. Without it they are named after the topology and the component.
	Slot string
}

// Table is the two components that follow one. It stands for the bolt, which has the id and emits the rows.
type Table struct {
	*topology.Component[Change, topology.Tuple]
	Log *topology.Component[topology.None, Change]
}

// describeTime is well within the time that a program has to describe itself.
const describeTime = 12 * time.Second

// AddPostgres adds a spout named ID.log, and the bolt that turns what that reads into revisions.
func AddPostgres(t *topology.Topology, id string, options Options) (Table, error) {
	s, err := newSource(id, options)
	if err != nil {
		return Table{}, err
	}
	columns := described{Fields: options.Fields}
	if len(options.Fields) == 0 {
		found, err := t.Discover(id, s.describe)
		if err == nil {
			err = json.Unmarshal([]byte(found), &columns)
		}
		if err != nil {
			return Table{}, &conf.Problem{Component: id, Key: "table", Message: err.Error()}
		}
	}
	log := feed.Add(t, id+".log", 1, func(task *topology.Task) (feed.Reader[Change], error) { return newReader(task, s, columns.Fields) })
	log.CatchesUp().Holds(s.identity(), func(ctx context.Context, topology string) error { return s.release(ctx, s.slotFor(topology, "")) })
	rows := addCopy(t, id, columns.Fields, log.Global()).Passes(nil, columns.Types)
	if len(columns.Generated) > 0 {
		rows.Does("leaves out " + strings.Join(columns.Generated, ", ") + ", since the server logs no generated column")
	}
	return Table{rows, log}, nil
}

// described is what a version of a topology knows of its table.
type described struct {
	Fields    []string   `json:"fields"`
	Types     conf.Types `json:"types,omitempty"`
	Generated []string   `json:"generated,omitempty"`
}

func (s *source) describe() (string, error) {
	ctx, cancel := context.WithTimeout(context.Background(), describeTime)
	defer cancel()
	conn, err := s.connect(ctx)
	if err != nil {
		return "", fmt.Errorf("cannot ask the server for the table's columns; if only the nodes reach it, list them under `fields`: %w", err)
	}
	defer conn.Close(ctx)
	t, err := inspect(ctx, conn, s.tableName)
	if err != nil {
		return "", err
	}
	d := described{Types: conf.Types{}}
	for _, c := range t.columns {
		if c.Generated {
			d.Generated = append(d.Generated, c.Name)
			continue
		}
		d.Fields, d.Types[c.Name] = append(d.Fields, c.Name), c.streamType()
	}
	if _, err := t.selecting(d.Fields); err != nil {
		return "", err
	}
	encoded, err := json.Marshal(d)
	return string(encoded), err
}
