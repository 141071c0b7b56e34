package cdc

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"time"

	"github.com/jackc/pglogrepl"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/gale/gale/exec/connector/internal/feed"
	"github.com/gale/gale/exec/topology"
)

const (
	// askTime bounds each use of the catalog, so that a server which has stopped answering is an outage.
	askTime = 20 * time.Second
	// checkEvery is how often the catalog is asked what the log does not tell.
	checkEvery = 2 * time.Second
)

type batch = feed.Batch[Change]

// reader goes from connecting to following the log, by way of reading the table if need be. After any error it begins again.
type reader struct {
	*source
	task   *topology.Task
	fields []string
	// slotName is also that of the publication.
	slotName string
	// at is the position after the last batch. Committed is one that no failure can take back.
	at        position
	committed atomic.Pointer[position]
	// decoded outlasts a connection, so that each makes progress, and what it has of a transaction still leaves with the rest.
	decoded decoder
	// reached means that the server may have a publication of the reader's.
	reached bool
	// step gives the next batch.
	step func(context.Context) (batch, error)
	link
}

// link is what lasts as long as the connections do.
type link struct {
	catalog       *pgx.Conn
	log           *pgconn.PgConn
	table         *table
	selected      *selection
	server, shape string
	checked       time.Time
	// keepAlive, if set, tells the server that the reader is still there.
	keepAlive func(context.Context) error
	// copying means that the log's session is reading the table, and so has a lock on it.
	copying bool
}

func newReader(task *topology.Task, s *source, fields []string) (*reader, error) {
	owner := ""
	if task.Temporary() {
		owner = task.Run()
	} else if task.Local() && s.slot == "" {
		owner = "local"
	}
	r := &reader{source: s, task: task, fields: fields, slotName: s.slotFor(task.Topology().Name, owner)}
	r.step = r.open
	return r, nil
}

func (r *reader) Seek(saved topology.Positions) error {
	r.at = parsePosition(saved[partition])
	r.decoded.at = r.at
	r.committed.Store(new(r.at))
	return nil
}

func (r *reader) Publish(_ context.Context, positions map[string]string) error {
	r.committed.Store(new(parsePosition([]byte(positions[partition]))))
	return nil
}

func (r *reader) Read(ctx context.Context) (batch, error) {
	b, err := r.step(ctx)
	if err == nil {
		return b, nil
	}
	r.disconnect()
	if errors.Is(err, errAltered) {
		r.at.Shape = ""
		return batch{Behind: []string{partition}}, nil
	}
	return batch{}, fmt.Errorf("follow the table %s: %w", r.tableName, err)
}

// advance returns records as a batch, after which the copy is at a position.
func (r *reader) advance(to position, records ...record) batch {
	if len(records) == 0 && to != r.at {
		records = []record{{Silent: true}}
	}
	after := to.String()
	for i := range records {
		records[i].Partition, records[i].After = partition, after
	}
	r.at = to
	return batch{Records: records, Whole: true, InBytes: true}
}

func (r *reader) open(ctx context.Context) (_ batch, err error) {
	ctx, cancel := context.WithTimeout(ctx, askTime)
	defer cancel()
	if r.catalog, err = r.connect(ctx); err != nil {
		return batch{}, err
	}
	r.reached = true
	if err := r.check(ctx, publish); err != nil {
		return batch{}, err
	}
	own := "gale " + hashOf(r.task.Run(), r.slotName)
	s, err := awaitSlot(ctx, r.catalog, r.slotName, own)
	if err != nil {
		return batch{}, err
	}
	if r.log, err = r.connectToLog(ctx, own); err != nil {
		return batch{}, err
	}
	system, err := pglogrepl.IdentifySystem(ctx, r.log)
	if err != nil {
		return batch{}, err
	}
	r.server = fmt.Sprint(system.SystemID, "/", system.Timeline)
	cause, gap := whyRead(r.at, r.server, r.shape, system.XLogPos, s)
	if cause == "" {
		r.task.Log().Info("following "+r.table.name+" from gale's saved position", "slot", r.slotName, "lsn", r.at.LSN.String())
		return batch{Behind: []string{partition}}, r.follow(ctx)
	}
	r.task.Log().Info("reading all of "+r.table.name+", since "+cause, "slot", r.slotName)
	records := []record{r.selected.begin()}
	if gap && !r.task.Temporary() {
		records = append(records, record{Flaw: fmt.Errorf("the changes of %s after %s come as their net effect, since %s; there is nothing to resend", r.table.name, r.at.LSN, cause)})
	}
	r.step = r.beginCopy
	b := r.advance(position{}, records...)
	b.Behind, b.Note = []string{partition}, "waiting for the transactions that are open on the server to end"
	return b, nil
}

// check reads the catalog. It fails with errAltered if the table has changed its shape since the last call.
func (r *reader) check(ctx context.Context, publication func(context.Context, *pgx.Conn, string, *table) (uint32, error)) error {
	ctx, cancel := context.WithTimeout(ctx, askTime)
	defer cancel()
	t, err := inspect(ctx, r.catalog, r.tableName)
	if err != nil {
		return err
	}
	selected, err := t.selecting(r.fields)
	if err != nil {
		return err
	}
	id, err := publication(ctx, r.catalog, r.slotName, t)
	if err != nil {
		return err
	}
	if shape := t.shapeOf(selected, id); r.shape == "" {
		r.shape, r.selected = shape, selected
	} else if shape != r.shape {
		return errAltered
	}
	r.table, r.checked = t, time.Now()
	return nil
}

// note names the columns that have been added since the topology was described.
func (r *reader) note() string {
	if added := r.table.unselected(r.selected); len(added) > 0 && r.task.Topology().Discovered[r.component] != "" {
		return fmt.Sprintf("the table has gained %s, which `gale apply` would take up", strings.Join(added, ", "))
	}
	return ""
}

func (r *reader) lag() int64 { return int64(r.table.logEnd - min(r.table.logEnd, r.at.LSN)) }

// Survey is called while the topology takes nothing. It lets go of a server that is shutting down, which would wait for the reader.
func (r *reader) Survey(ctx context.Context) (beyond int64, err error) {
	if r.copying && r.blocks(ctx) {
		r.task.Log().Info("giving up the reading of " + r.table.name + ", since the topology takes nothing and another session waits for the table")
		r.disconnect()
	}
	if r.keepAlive == nil {
		return 0, errors.ErrUnsupported
	}
	if err = r.check(ctx, publicationOf); err == nil {
		err = r.keepAlive(ctx)
	}
	if err != nil {
		r.disconnect()
		return 0, err
	}
	return r.lag(), nil
}

func (r *reader) disconnect() {
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	if r.log != nil {
		_ = r.log.Close(ctx) // it may be broken
	}
	if r.catalog != nil {
		_ = r.catalog.Close(ctx) // and so may this
	}
	r.link, r.step = link{}, r.open
}

func (r *reader) Close() error {
	r.disconnect()
	if !r.reached || !r.task.Temporary() {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.Background(), leaveTime)
	defer cancel()
	if err := r.release(ctx, r.slotName); err != nil { // the slot ends with its session in any case
		r.task.Log().Warn("the publication "+r.slotName+" is left on the server", "cause", errors.Unwrap(err))
	}
	return nil
}
