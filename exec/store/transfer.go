package store

import (
	"bufio"
	"bytes"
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

// Export writes a copy at the ledger's version. If it has passed that, and not while retained, it is written as it is now.
// Changes go on as soon as the first byte is written.
func (d *DB) Export(c Copy, ledger conf.Ledger, w io.Writer) error {
	prefix, want := c.prefix(spaceData), ledger.Shards[c.Shard].Version
	var v conf.Version
	var data *pebble.Iterator
	var changes []change
	open := func(r pebble.Reader) (err error) {
		if v, err = versionOf(r, c); err == nil && v.Number < want.Number {
			changes, err = committedSince(r, c, v, ledger, func([]byte) error { return nil })
			v = want
		}
		if err == nil {
			data, err = r.NewIter(&pebble.IterOptions{LowerBound: prefix, UpperBound: control.After(prefix)})
		}
		return err
	}
	return d.useAt(c, ledger, func(db *pebble.DB) error {
		if found, err := d.history.look(c, want.Number, open); found {
			return err
		}
		return open(db)
	}, func() error {
		if err := binary.Write(w, binary.BigEndian, v); err != nil {
			return errors.Join(err, data.Close())
		}
		return writeBlocks(w, data, len(prefix), latest(changes))
	})
}

// writeBlocks writes an iterator's entries, without their prefix, as they are after some sorted changes. It closes the iterator.
func writeBlocks(w io.Writer, data *pebble.Iterator, prefix int, changes []change) error {
	var block control.Entries
	send := func() error {
		_, err := w.Write(append(binary.BigEndian.AppendUint32(nil, uint32(len(block))), block...))
		block = block[:0]
		return err
	}
	add := func(key, value []byte) error {
		if value != nil {
			block = block.With(key, value)
		}
		if len(block) >= blockSize {
			return send()
		}
		return nil
	}
	err := drain(data, func(key, value []byte) error {
		for key = key[prefix:]; len(changes) > 0 && bytes.Compare(changes[0].key, key) <= 0; {
			next := changes[0]
			changes = changes[1:]
			if err := add(next.key, next.value); err != nil || bytes.Equal(next.key, key) {
				return err
			}
		}
		return add(key, value)
	})
	for ; err == nil && len(changes) > 0; changes = changes[1:] {
		err = add(changes[0].key, changes[0].value)
	}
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
	if err := d.change(c, func(db *pebble.DB) error { return clearSpaces(db, c, spaceVersion, spaceData) }); err != nil {
		return v, err
	}
	prefix := c.prefix(spaceData)
	v, err = ReadExport(bufio.NewReader(r), func(block control.Entries) error {
		var changes []change
		for key, value := range block.All() {
			changes = append(changes, change{key: key, value: value})
		}
		return d.use(func(db *pebble.DB) error {
			return commit(db, pebble.NoSync, func(b *pebble.Batch) error { return put(b, prefix, changes) })
		})
	})
	if err != nil {
		return v, err
	}
	return v, d.change(c, func(db *pebble.DB) error {
		return commit(db, d.write, func(b *pebble.Batch) error {
			staged := c.prefix(spaceStaged)
			return errors.Join(b.DeleteRange(staged, binary.BigEndian.AppendUint64(c.prefix(spaceStaged), v.Number+1), nil), setVersion(b, c, v))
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
