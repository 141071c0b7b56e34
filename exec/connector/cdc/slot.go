package cdc

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pglogrepl"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/gale/gale/exec/connector/internal/feed"
)

// publicationQuery finds a publication of all the changes of one table and no other. Only later servers have the columns of filters.
const publicationQuery = `SELECT coalesce(max(r.oid), 0) FROM pg_publication p JOIN pg_publication_rel r ON prpubid = p.oid
	WHERE pubname = $1 AND prrelid = $2 AND pubinsert AND pubupdate AND pubdelete AND pubtruncate AND pubviaroot
		AND to_jsonb(r) ->> 'prqual' IS NULL AND to_jsonb(r) ->> 'prattrs' IS NULL`

// publicationOf returns what identifies the table's place in the publication, or 0 if it has none.
func publicationOf(ctx context.Context, conn *pgx.Conn, name string, t *table) (id uint32, err error) {
	err = conn.QueryRow(ctx, publicationQuery, name, t.oid).Scan(&id)
	return id, err
}

func publish(ctx context.Context, conn *pgx.Conn, name string, t *table) (id uint32, err error) {
	if id, err = publicationOf(ctx, conn, name, t); id != 0 || err != nil {
		return id, err
	}
	quoted := pgx.Identifier{name}.Sanitize()
	create := fmt.Sprintf("CREATE PUBLICATION %s FOR TABLE ONLY %s WITH (publish_via_partition_root)", quoted, t.name)
	if err := conn.PgConn().Exec(ctx, "DROP PUBLICATION IF EXISTS "+quoted+"; "+create).Close(); denied(err) {
		return 0, fmt.Errorf("the table's owner must run `%s`, since this user may not: %w", create, err)
	} else if err != nil {
		return 0, err
	}
	return publicationOf(ctx, conn, name, t)
}

func denied(err error) bool {
	e, ok := errors.AsType[*pgconn.PgError](err)
	return ok && e.Code == "42501"
}

// slot is a replication slot as the server has it.
type slot struct {
	exists bool
	// usable means that the server still has all the log from confirmed on.
	usable    bool
	confirmed pglogrepl.LSN
}

const slotQuery = `SELECT coalesce(wal_status, 'lost') <> 'lost' AND to_jsonb(s) ->> 'invalidation_reason' IS NULL, coalesce(confirmed_flush_lsn, '0/0')::text,
		coalesce(database = current_database() AND plugin = 'pgoutput', false), coalesce(active_pid, 0), coalesce(application_name, '')
	FROM pg_replication_slots s LEFT JOIN pg_stat_activity a ON a.pid = active_pid WHERE slot_name = $1`

// leaveTime is how long a session that is ending may take to let go of its slot.
const leaveTime = 5 * time.Second

// awaitSlot returns a slot once nobody uses it. It ends a session with the name own, which a worker that is gone has left behind.
func awaitSlot(ctx context.Context, conn *pgx.Conn, name, own string) (s slot, _ error) {
	for began := time.Now(); ; feed.Pause(ctx, 50*time.Millisecond) {
		var ours bool
		var pid int
		var user string
		err := conn.QueryRow(ctx, slotQuery, name).Scan(&s.usable, &s.confirmed, &ours, &pid, &user)
		switch s.exists = err == nil; {
		case errors.Is(err, pgx.ErrNoRows):
			return slot{}, nil
		case err != nil:
			return s, err
		case !ours:
			return s, fmt.Errorf("the server has a slot %s of another kind or database; give the spout another `slot`", name)
		case pid == 0:
			return s, nil
		case time.Since(began) > leaveTime:
			return s, fmt.Errorf("the server's process %d is using the slot %s; if another cluster runs this topology, give one of them another `slot`", pid, name)
		case own != "" && user == own:
			if _, err := conn.Exec(ctx, "SELECT pg_terminate_backend($1)", pid); err != nil {
				return s, err
			}
		}
	}
}

func dropSlot(ctx context.Context, conn *pgx.Conn, name string) error {
	_, err := conn.Exec(ctx, "SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots WHERE slot_name = $1", name)
	return err
}

// release drops a slot, and its publication unless that is another user's.
func (s *source) release(ctx context.Context, name string) error {
	conn, err := s.connect(ctx)
	if err == nil {
		defer conn.Close(ctx)
		_, err = awaitSlot(ctx, conn, name, "")
	}
	if err == nil {
		err = dropSlot(ctx, conn, name)
	}
	if err != nil {
		return fmt.Errorf("PostgreSQL keeps its log for the slot of %q until that is dropped, as by `SELECT pg_drop_replication_slot('%s'); DROP PUBLICATION %s`: %w",
			s.component, name, pgx.Identifier{name}.Sanitize(), err)
	}
	if _, err := conn.Exec(ctx, "DROP PUBLICATION IF EXISTS "+pgx.Identifier{name}.Sanitize()); err != nil && !denied(err) {
		return fmt.Errorf("drop the publication %s: %w", name, err)
	}
	return nil
}
