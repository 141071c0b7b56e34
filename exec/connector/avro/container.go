package avro

import (
	"bufio"
	"bytes"
	"compress/bzip2"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"

	"github.com/klauspost/compress/flate"
	"github.com/klauspost/compress/s2"
	"github.com/klauspost/compress/zstd"

	"github.com/gale/gale/conf/bom"
	"github.com/gale/gale/exec/connector/lake"
	"github.com/gale/gale/exec/connector/schema"
)

const (
	magic, syncSize = "Obj\x01", 16
	// maxBlock bounds a block, packed or not, and maxHeader all of a file's metadata.
	maxBlock, maxHeader = 64 << 20, 16 << 20
	readAhead           = 4 << 20
)

var errDamaged = errors.New("it is damaged")

// container reads the blocks of an object container file.
type container struct {
	in      *bufio.Reader
	records *recordType
	codec   string
	sync    []byte
}

func openContainer(content io.ReaderAt, size int64) (*container, error) {
	c := &container{in: bufio.NewReaderSize(io.NewSectionReader(content, 0, size), int(min(size, readAhead)))}
	if start, err := c.take(int64(len(magic))); err != nil {
		return nil, errors.Join(lake.ErrUnfinished, err)
	} else if string(start) != magic {
		return nil, errors.New("it is no Avro container file")
	}
	metadata, err := c.readMetadata()
	if err == nil {
		c.sync, err = c.take(syncSize)
	}
	if errors.Is(err, errCut) {
		return nil, lake.ErrUnfinished
	} else if err != nil {
		return nil, err
	} else if len(metadata["avro.schema"]) > schema.MaxDocument {
		return nil, fmt.Errorf("its schema is larger than the limit of %d MiB", schema.MaxDocument>>20)
	}
	parsed, err := language{}.Compile([]schema.Document{{Name: "its schema", Text: bom.Decode(metadata["avro.schema"])}})
	if err != nil {
		return nil, err
	}
	c.records, c.codec = parsed.(*compiled).whole, metadata["avro.codec"]
	return c, nil
}

var errCut = errors.New("it ends in the middle of a block")

func (c *container) long() (int64, error) {
	n, err := binary.ReadVarint(c.in) // Avro's zigzag is Go's
	return n, cut(err)
}

func cut(err error) error {
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return errCut
	}
	return err
}

func (c *container) take(size int64) ([]byte, error) {
	taken := make([]byte, size)
	_, err := io.ReadFull(c.in, taken)
	return taken, cut(err)
}

// sized reads a length, and that many bytes.
func (c *container) sized(most int64) ([]byte, error) {
	switch size, err := c.long(); {
	case err != nil:
		return nil, err
	case size < 0 || size > most:
		return nil, fmt.Errorf("%w, or passes the limit of %d MiB for a block or %d MiB for its header", errDamaged, maxBlock>>20, maxHeader>>20)
	default:
		return c.take(size)
	}
}

func (c *container) readMetadata() (map[string]string, error) {
	metadata, room := map[string]string{}, int64(maxHeader)
	for {
		count, err := c.long()
		if count < 0 && err == nil { // its size in bytes follows
			count = -count
			_, err = c.long()
		}
		if count == 0 || err != nil {
			return metadata, err
		}
		for range count {
			var pair [2][]byte
			for i := range pair {
				if pair[i], err = c.sized(room); err != nil {
					return nil, err
				}
				room -= int64(len(pair[i])) + 1
			}
			metadata[string(pair[0])] = string(pair[1])
		}
	}
}

// block returns the next, still packed, or io.EOF.
func (c *container) block() (count int64, packed []byte, err error) {
	if _, err := c.in.Peek(1); err != nil {
		return 0, nil, err
	}
	var sync []byte
	if count, err = c.long(); err == nil {
		packed, err = c.sized(maxBlock)
	}
	if err == nil {
		sync, err = c.take(syncSize)
	}
	if err == nil && (count < 0 || count > maxBlock || !bytes.Equal(sync, c.sync)) {
		err = fmt.Errorf("%w: a block is not what it says", errDamaged)
	}
	return count, packed, err
}

var errLargeBlock = fmt.Errorf("a block is larger than the limit of %d MiB", maxBlock>>20)

func (c *container) unpack(packed []byte) ([]byte, error) {
	var stream io.Reader = bytes.NewReader(packed)
	switch c.codec {
	case "", "null":
		return packed, nil
	case "snappy":
		return unpackSnappy(packed)
	case "deflate":
		stream = flate.NewReader(stream)
	case "bzip2":
		stream = bzip2.NewReader(stream)
	case "zstandard":
		decoder, err := zstd.NewReader(stream, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(2*maxBlock))
		if err != nil {
			return nil, err
		}
		defer decoder.Close()
		stream = decoder
	default:
		return nil, fmt.Errorf("it has the compression %.40q, which gale does not read", c.codec)
	}
	data, err := io.ReadAll(io.LimitReader(stream, maxBlock+1))
	if err != nil {
		return nil, fmt.Errorf("%w: a block cannot be unpacked", errDamaged)
	} else if len(data) > maxBlock {
		return nil, errLargeBlock
	}
	return data, nil
}

// unpackSnappy checks the CRC of the data, which follows the block.
func unpackSnappy(packed []byte) ([]byte, error) {
	end := max(len(packed)-crc32.Size, 0)
	if size, _ := s2.DecodedLen(packed[:end]); size > maxBlock {
		return nil, errLargeBlock
	}
	data, err := s2.Decode(nil, packed[:end])
	if err != nil || crc32.ChecksumIEEE(data) != binary.BigEndian.Uint32(packed[end:]) {
		return nil, fmt.Errorf("%w: a block fails its checksum", errDamaged)
	}
	return data, nil
}
