package store

import (
	"fmt"
	"log"
	"time"
)

// retryPause spaces out the tries of a flush or a compaction that fails, which Pebble repeats at once.
const retryPause = 10 * time.Millisecond

func (d *DB) noteBackground(err error) {
	if err != nil {
		d.background.Store(new(fmt.Errorf("flush or compact the state in %s: %w", d.dir, err)))
	}
}

// BackgroundError returns, once, the latest error of the work that Pebble does between calls. Pebble tries such work again.
func (d *DB) BackgroundError() error {
	if err := d.background.Swap(nil); err != nil {
		return *err
	}
	return nil
}

// logger drops Pebble's notes and keeps its errors.
type logger struct{ *DB }

func (logger) Infof(string, ...any) {}

func (l logger) Errorf(format string, args ...any) { l.noteBackground(fmt.Errorf(format, args...)) }

// Fatalf must not return: Pebble calls it when it cannot tell what its log or its manifest holds.
func (l logger) Fatalf(format string, args ...any) {
	log.Fatalf("gale: cannot write the state in %s: %s", l.dir, fmt.Sprintf(format, args...))
}
