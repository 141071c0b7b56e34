package store

import (
	"bufio"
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

// Export writes a copy as it is once it has advanced to the ledger. Changes go on as soon as the first byte is written.
func (d *DB) Export(c Copy, ledger conf.Ledger, w io.Writer) error {
	var snapshot *pebble.Snapshot
	return d.useAt(c, ledger, func(db *pebble.DB) error {
		snapshot = db.NewSnapshot()
		return nil
	}, func() error {
		defer snapshot.Close()
		v, err := versionOf(snapshot, c)
		if err != nil {
			return err
		}
		if err := binary.Write(w, binary.BigEndian, v); err != nil {
			return err
		}
		var block control.Entries
		send := func() error {
			_, err := w.Write(append(binary.BigEndian.AppendUint32(nil, uint32(len(block))), block...))
			block = block[:0]
			return err
		}
		prefix := c.prefix(spaceData)
		err = scan(snapshot, prefix, control.After(prefix), func(key, value []byte) error {
			if block = block.With(key[len(prefix):], value); len(block) >= blockSize {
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
	})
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
