package store

import (
	"bufio"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"github.com/cockroachdb/pebble/v2"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/control"
)

// An exported copy is its Version and then blocks of entries, each after its size, of which the last is empty.
const (
	blockSize = 1 << 20
	maxBlock  = 64 << 20
)

// Export writes a copy at the ledger's version. If its data has passed that, which it does not while retained, it is written at a later one.
// Changes go on as soon as the first byte is written.
func (d *DB) Export(c Copy, ledger conf.Ledger, w io.Writer) error {
	var wanted span
	var size uint64
	var v *view
	var snapshot *pebble.Snapshot
	return d.useAfter(c, func(db *pebble.DB) error {
		log, err := d.advance(db, c, ledger)
		if err != nil {
			return err
		}
		if wanted, size = log.span, log.size; ledger.Shards[c.Shard].Number >= log.after.Number {
			wanted.through = ledger.Shards[c.Shard].Version
		}
		if v, err = newView(db, c, nil); err == nil {
			snapshot = db.NewSnapshot()
		}
		return err
	}, func(*pebble.DB) (err error) {
		v.changes, err = d.sortSpan(snapshot, c, nil, wanted, size)
		if err = errors.Join(err, snapshot.Close()); err == nil {
			err = binary.Write(w, binary.BigEndian, wanted.through)
		}
		if err == nil {
			err = writeBlocks(w, v)
		}
		return cmp.Or(err, v.data.Close())
	})
}

func writeBlocks(w io.Writer, v *view) error {
	var block control.Entries
	send := func() error {
		_, err := w.Write(append(binary.BigEndian.AppendUint32(nil, uint32(len(block))), block...))
		block = block[:0]
		return err
	}
	err := v.scan(nil, nil, func(key, value []byte) error {
		if block = block.With(key, value); len(block) >= blockSize {
			return send()
		}
		return nil
	})
	if err == nil && len(block) > 0 {
		err = send()
	}
	if err != nil {
		return err
	}
	return send()
}

// Import replaces a copy's data with an export, durably, and keeps what is staged. Until it returns, the copy is incomplete.
func (d *DB) Import(c Copy, r io.Reader) (v conf.Version, err error) {
	if err := d.change(c, func(db *pebble.DB) error { return d.clearSpaces(db, c, spaceVersion, spaceLog, spaceData) }); err != nil {
		return v, err
	}
	v, err = ReadExport(bufio.NewReader(r), func(block control.Entries) error {
		return d.use(func(db *pebble.DB) error {
			return commit(db, pebble.NoSync, func(b *pebble.Batch) error { return put(batchWriter{b}, c, runs{sorted(block)}.from(nil), nil) })
		})
	})
	if err != nil {
		return v, err
	}
	return v, d.change(c, func(db *pebble.DB) error {
		d.forgetLog(c)
		return commit(db, d.write, func(b *pebble.Batch) error {
			return errors.Join(b.DeleteRange(c.prefix(spaceStaged), c.stagedAfter(v), nil), setVersion(batchWriter{b}, c, v))
		})
	})
}

// ReadExport calls each with every block, and returns an error unless the export is whole.
func ReadExport(r io.Reader, each func(control.Entries) error) (v conf.Version, err error) {
	for err = binary.Read(r, binary.BigEndian, &v); err == nil; {
		var size uint32
		if err = binary.Read(r, binary.BigEndian, &size); err != nil || size == 0 {
			break
		}
		if size > maxBlock {
			return v, fmt.Errorf("a block of state has %d bytes, more than the limit of %d", size, maxBlock)
		}
		block := make(control.Entries, size)
		if _, err = io.ReadFull(r, block); err == nil {
			err = each(block)
		}
	}
	if errors.Is(err, io.EOF) {
		err = io.ErrUnexpectedEOF
	}
	return v, err
}
