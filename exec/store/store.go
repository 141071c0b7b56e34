// Package store keeps one node's copies of managed state, in Pebble.
//
// A transaction's changes are first staged, which syncs them and has no other effect. Once the ledger
// says that it has committed they are part of the copy's changelog, which reads see. Seldom, and in the background,
// that is sorted and applied to the data, in one step with the data's version.
package store

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/control"
)

// Format is the version of the layout here, and of the keys and values that package control describes.
// Version 1 had no changelog, and so is a version 2 in which each is empty.
const Format = 2

// A key is one of these, the length and the id of a store, a shard, and then what is noted.
const (
	spaceVersion = 'v' // → the Version of the data
	spaceLog     = 'c' // → a changelogRecord, and epochs
	spaceStaged  = 's' // number(8) attempt(8) piece(8) → entries
	spaceData    = 'd' // a worker's key → its value
	formatKey    = "format"
)

// Copy names one shard of one topology's state.
type Copy struct {
	Store string `json:"store"`
	Shard int    `json:"shard"`
}

func (c Copy) prefix(space byte) []byte {
	return append(append([]byte{space, byte(len(c.Store))}, c.Store...), byte(c.Shard))
}

// DB is a folder of copies. It takes no memory and makes no file until it has something to keep.
type DB struct {
	dir   string
	write *pebble.WriteOptions
	// options makes Pebble's for each opening.
	options func() *pebble.Options

	// using is held to read by each call, and to write by Close.
	using   sync.RWMutex
	closed  bool
	opening sync.Mutex
	db      *pebble.DB
	// opened is the options of db.
	opened *pebble.Options
	cache  blockCache
	memory int
	damage atomic.Pointer[error]
	// background is the latest error of a flush or a compaction that nobody has been told.
	background atomic.Pointer[error]

	shards  [conf.Shards]shard
	limits  limits
	backlog backlog
	// applying is held while a changelog is applied, and retained counts those who want none to be.
	applying sync.Mutex
	retained atomic.Int32
}

// shard orders the changes of the copies of one shard, and has their changelogs by store.
type shard struct {
	sync.Mutex
	logs map[string]*changelog
}

// New returns the DB in a folder. One that is not durable does not sync, and is for a folder that goes with the process.
func New(dir string, durable bool) *DB {
	return &DB{dir: dir, limits: usualLimits, write: &pebble.WriteOptions{Sync: durable}, options: func() *pebble.Options { return tuned(durable) }}
}

// ErrClosed is the answer to every call after Close.
var ErrClosed = errors.New("the state is closed")

// use makes a call with Pebble open.
func (d *DB) use(call func(*pebble.DB) error) error {
	d.using.RLock()
	defer d.using.RUnlock()
	if d.closed {
		return ErrClosed
	}
	if err := d.Damage(); err != nil {
		return err
	}
	if err := d.open(); err != nil {
		return cmp.Or(d.Damage(), fmt.Errorf("open the state in %s: %w", d.dir, err))
	}
	err := call(d.db)
	return cmp.Or(d.Damage(), err)
}

func (d *DB) open() error {
	d.opening.Lock()
	defer d.opening.Unlock()
	if d.db != nil {
		return nil
	}
	options := d.options()
	options.FS, options.Logger = orderedFiles{cmp.Or(options.FS, vfs.Default)}, logger{d}
	if err := makeDir(options.FS, d.dir); err != nil {
		return err
	}
	if err := d.checkSeal(); err != nil {
		return err
	}
	d.cache = blockCache{Cache: pebble.NewCache(cmp.Or(options.CacheSize, cacheLimit(d.memory)))}
	defer d.cache.Unref() // Pebble has a reference of its own
	options.Cache = d.cache.Cache
	options.EnsureDefaults()
	options.EventListener = &pebble.EventListener{
		DataCorruption: func(info pebble.DataCorruptionInfo) { _ = d.condemn(info.Details) },
		FlushEnd:       func(pebble.FlushInfo) { d.noteBackground(d.seal()) }, // an older seal stays true
		BackgroundError: func(err error) {
			d.noteBackground(err)
			time.Sleep(retryPause)
		},
	}
	scheduler := new(compactions)
	options.Experimental.CompactionScheduler = scheduler
	db, err := pebble.Open(d.dir, options)
	if err != nil {
		return d.blame(err)
	}
	scheduler.Done()
	format, err := get(db, []byte(formatKey))
	if err == nil && (format == nil || string(format) == "1") {
		err = db.Set([]byte(formatKey), []byte(strconv.Itoa(Format)), d.write)
	} else if err == nil && string(format) != strconv.Itoa(Format) {
		err = fmt.Errorf("it has format %s, and this gale knows only %d: upgrade gale", format, Format)
	}
	if d.opened = options; err == nil {
		err = errors.Join(d.removeTables(), d.seal())
	}
	if err != nil {
		return errors.Join(err, db.Close())
	}
	d.db = db
	d.cache.fit(db)
	return nil
}

// Close waits for the calls under way.
func (d *DB) Close() error {
	d.using.Lock()
	defer d.using.Unlock()
	db := d.db
	if d.closed, d.db = true, nil; db == nil {
		return nil
	}
	err := db.Close()
	if d.Damage() != nil { // which every call has reported, with its remedy
		return err
	}
	return errors.Join(err, d.BackgroundError())
}

func get(r pebble.Reader, key []byte) ([]byte, error) {
	value, closer, err := r.Get(key)
	if errors.Is(err, pebble.ErrNotFound) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	return bytes.Clone(value), closer.Close()
}

var errEnough = errors.New("enough")

// scan calls each with the keys from one up to another, until that returns an error. errEnough is none.
func scan(r pebble.Reader, from, to []byte, each func(key, value []byte) error) error {
	it, err := r.NewIter(&pebble.IterOptions{LowerBound: from, UpperBound: to})
	if err != nil {
		return err
	}
	for it.First(); it.Valid() && err == nil; it.Next() {
		var value []byte
		if value, err = it.ValueAndErr(); err == nil {
			err = each(it.Key(), value)
		}
	}
	if errors.Is(err, errEnough) {
		err = nil
	}
	return errors.Join(err, it.Close())
}

func versionOf(r pebble.Reader, c Copy) (v conf.Version, err error) {
	stored, err := get(r, c.prefix(spaceVersion))
	if stored != nil {
		_, err = binary.Decode(stored, binary.BigEndian, &v)
	}
	return v, err
}

func setVersion(w writer, c Copy, v conf.Version) error {
	return w.Set(c.prefix(spaceVersion), binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(nil, v.Number), v.Pieces))
}

// Copies lists those of which anything is kept here, staged or applied.
func (d *DB) Copies() (map[Copy]bool, error) {
	copies := map[Copy]bool{}
	if _, err := os.Stat(d.dir); errors.Is(err, fs.ErrNotExist) {
		return copies, nil
	}
	return copies, d.use(func(db *pebble.DB) error {
		it, err := db.NewIter(nil)
		if err != nil {
			return err
		}
		for it.First(); it.Valid(); {
			if key := it.Key(); string(key) == formatKey {
				it.Next()
			} else {
				c := Copy{Store: string(key[2:][:key[1]]), Shard: int(key[2+key[1]])}
				copies[c] = true
				it.SeekGE(control.After(c.prefix(key[0])))
			}
		}
		return it.Close()
	})
}

// Drop removes all of a copy.
func (d *DB) Drop(c Copy) error {
	return d.change(c, func(db *pebble.DB) error { return d.clearSpaces(db, c, spaceVersion, spaceLog, spaceStaged, spaceData) })
}

func (d *DB) change(c Copy, call func(*pebble.DB) error) error {
	d.shards[c.Shard].Lock()
	defer d.shards[c.Shard].Unlock()
	return d.use(call)
}

// useAfter calls look while a copy cannot change. Then it lets changes go on, and calls read.
func (d *DB) useAfter(c Copy, look, read func(*pebble.DB) error) error {
	d.shards[c.Shard].Lock()
	unlock := sync.OnceFunc(d.shards[c.Shard].Unlock)
	defer unlock()
	return d.use(func(db *pebble.DB) error {
		if err := look(db); err != nil {
			return err
		}
		unlock()
		return read(db)
	})
}

func (d *DB) clearSpaces(db *pebble.DB, c Copy, spaces ...byte) error {
	d.forgetLog(c)
	return commit(db, pebble.NoSync, func(b *pebble.Batch) (err error) {
		for _, space := range spaces {
			err = errors.Join(err, b.DeleteRange(c.prefix(space), control.After(c.prefix(space)), nil))
		}
		return err
	})
}

// commit writes all that fill puts in a batch, or nothing.
func commit(db *pebble.DB, options *pebble.WriteOptions, fill func(*pebble.Batch) error) error {
	b := db.NewBatch()
	defer b.Close()
	if err := fill(b); err != nil {
		return err
	}
	return b.Commit(options)
}
