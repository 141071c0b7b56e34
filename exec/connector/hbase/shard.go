package hbase

import (
	"bytes"
	"fmt"
	"time"

	"github.com/cenkalti/backoff/v5"
)

const (
	// recently is how far back a start of 0 is.
	recently = 3 * time.Minute
	// A shard that has been read to its end is scanned again after a pause, which doubles while it finds nothing.
	shortestPause, longestPause = time.Second, 4 * time.Second
)

// shard is the reading of one. Its cursor moves only with the rows that it sees, and never with the clock.
type shard struct {
	number int
	// cursor is the lowest key that has not been read.
	cursor []byte
	due    time.Time
	pauses backoff.ExponentialBackOff
	behind bool
	ended  bool
	sweep  sweep
}

func newShard(number int) *shard {
	return &shard{number: number, behind: true, pauses: backoff.ExponentialBackOff{InitialInterval: shortestPause, Multiplier: 2, MaxInterval: longestPause}}
}

func (s *shard) partition() string { return fmt.Sprint("shard/", s.number) }

// scope starts each position. One that was saved for another table or range does not count.
func (o SpoutOptions) scope() string {
	return fmt.Sprintf("%s %s:%s %d %d\n", o.Name, o.Family, o.Column, o.Start, o.Stop)
}

// resume returns a shard's first cursor, and whether that is a saved one.
func (o SpoutOptions) resume(number int, saved []byte, now time.Time) (cursor []byte, resumed bool) {
	if cursor, ok := bytes.CutPrefix(saved, []byte(o.scope())); ok {
		return cursor, true
	} else if o.Start == 0 {
		return rowKey(number, now.Add(-recently).Unix()), false
	}
	return rowKey(number, o.Start), false
}

// horizon returns the first second that may not be read yet, and whether the range ends there.
func (o SpoutOptions) horizon(now time.Time) (second int64, final bool) {
	settled := now.Add(-o.Lag).Unix()
	if o.Stop != 0 && o.Stop < settled {
		return o.Stop + 1, true
	}
	return settled, false
}

// scanned notes a scan that found some rows, and may have left more.
func (s *shard) scanned(found, more, final bool, now time.Time) {
	if found {
		s.pauses.Reset()
	}
	s.behind, s.ended, s.due = more, final && !more, now.Add(s.pauses.NextBackOff())
	if more {
		s.due = now
	}
}
