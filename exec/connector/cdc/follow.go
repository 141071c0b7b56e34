package cdc

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pglogrepl"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"
)

const (
	// waitTime is the longest that a Read waits for the log, and so how often an idle table's position moves.
	waitTime = time.Second
	// The server is asked to answer every pingEvery. One that has not for silentTime is gone, though it may be slow while it decodes.
	pingEvery, silentTime = 10 * time.Second, 2 * time.Minute
)

// follower reads the server's log.
type follower struct {
	*reader
	// confirmed is up to where the server has been told that it may forget.
	confirmed     pglogrepl.LSN
	pinged, heard time.Time
}

func (r *reader) follow(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, askTime)
	defer cancel()
	name := pgx.Identifier{r.slotName}.Sanitize()
	r.decoded.selection, r.decoded.oid, r.decoded.open = r.selected, r.table.oid, 0
	f := &follower{reader: r, confirmed: r.at.Since, heard: time.Now()}
	r.step, r.keepAlive = f.read, func(ctx context.Context) error {
		f.heard = time.Now() // its answers wait unread
		return f.report(ctx, true)
	}
	return pglogrepl.StartReplication(ctx, r.log, name, r.decoded.at.LSN,
		pglogrepl.StartReplicationOptions{PluginArgs: []string{"proto_version '1'", "publication_names '" + name + "'"}})
}

// report tells the server what gale has committed, if that has moved or it must be told.
func (f *follower) report(ctx context.Context, must bool) error {
	ping := time.Since(f.pinged) > pingEvery
	if c := f.committed.Load(); c.Since == f.at.Since && c.LSN > f.confirmed {
		f.confirmed, must = c.LSN, true
	}
	if ping {
		f.pinged = time.Now()
	} else if !must {
		return nil
	}
	return pglogrepl.SendStandbyStatusUpdate(ctx, f.log, pglogrepl.StandbyStatusUpdate{
		WALWritePosition: f.decoded.at.LSN, WALFlushPosition: f.confirmed, WALApplyPosition: f.confirmed, ReplyRequested: ping})
}

func (f *follower) read(ctx context.Context) (b batch, err error) {
	if err = f.report(ctx, false); err == nil && time.Since(f.checked) > checkEvery {
		err = f.check(ctx, publicationOf)
	}
	waiting, cancel := context.WithTimeout(ctx, waitTime)
	defer cancel()
	d := &f.decoded
	for err == nil && !d.due(f.log.Frontend().ReadBufferLen() == 0) {
		err = f.receive(waiting)
	}
	switch timedOut := err != nil && waiting.Err() != nil && pgconn.Timeout(err) && !f.catalog.IsClosed(); {
	case timedOut && time.Since(f.heard) > silentTime:
		return b, fmt.Errorf("the server has sent nothing for %s", silentTime)
	case err != nil && !timedOut:
		return b, err
	case !d.within() || d.due(false):
		b = f.advance(d.at, d.flush()...)
	}
	b.Note, b.Lag, b.InBytes = f.note(), new(f.lag()), true
	if d.within() || f.lag() > 0 && len(b.Records) > 1 {
		b.Behind = []string{partition}
	}
	return b, nil
}

func (f *follower) receive(ctx context.Context) error {
	received, err := f.log.ReceiveMessage(ctx)
	if err != nil {
		return err
	}
	f.heard = time.Now()
	switch m := received.(type) {
	case *pgproto3.ErrorResponse:
		return pgconn.ErrorResponseToPgError(m)
	case *pgproto3.CommandComplete, *pgproto3.CopyDone:
		return errors.New("the server has ended the stream")
	case *pgproto3.CopyData:
		return f.take(ctx, m.Data)
	}
	return nil
}

func (f *follower) take(ctx context.Context, data []byte) error {
	if len(data) > 0 && data[0] == pglogrepl.PrimaryKeepaliveMessageByteID {
		m, err := pglogrepl.ParsePrimaryKeepaliveMessage(data[1:])
		if err != nil {
			return err
		}
		f.decoded.reach(m.ServerWALEnd)
		return f.report(ctx, m.ReplyRequested)
	}
	logged, err := pglogrepl.ParseXLogData(data[min(len(data), 1):])
	if err != nil {
		return err
	}
	message, err := pglogrepl.Parse(logged.WALData)
	if err != nil {
		return err
	}
	return f.decoded.take(message)
}
