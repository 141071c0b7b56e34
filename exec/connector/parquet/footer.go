package parquet

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	apache "github.com/apache/thrift/lib/go/thrift"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"

	"github.com/gale/gale/exec/connector/lake"
)

// The library's reader allocates whatever a file's counts and sizes ask for, so a few damaged bytes could take gigabytes.
// This package therefore reads pages itself, within these limits.
const (
	maxFooter  = 32 << 20
	maxColumns = 20_000
	// maxPages bounds the pages and dictionaries, unpacked, that one file has open.
	maxPages = 512 << 20
)

// footer has the parts of a file's metadata that reading needs.
type footer struct {
	Schema []format.SchemaElement `thrift:"2,required"`
	Groups []rowGroup             `thrift:"4,required"`
}

type rowGroup struct {
	Chunks []columnChunk `thrift:"1,required"`
	Rows   int64         `thrift:"3,required"`
}

type columnChunk struct {
	Elsewhere string    `thrift:"1,optional"`
	Meta      chunkMeta `thrift:"3,required"`
}

type chunkMeta struct {
	Codec      format.CompressionCodec `thrift:"4,required"`
	Size       int64                   `thrift:"7,required"`
	Data       int64                   `thrift:"9,required"`
	Dictionary int64                   `thrift:"11,optional"`
}

var errDamaged = errors.New("it is damaged")

func readFooter(content io.ReaderAt, size int64) (f footer, _ error) {
	ends := make([]byte, 12)
	if size < int64(len(ends)) {
		return f, lake.ErrUnfinished
	} else if err := errors.Join(readFull(content, ends[:4], 0), readFull(content, ends[4:], size-8)); err != nil {
		return f, err
	}
	length := int64(binary.LittleEndian.Uint32(ends[4:]))
	switch {
	case string(ends[:4]) == "PARE":
		return f, errors.New("it is encrypted, which gale does not read")
	case string(ends[:4]) != "PAR1":
		return f, errors.New("it is no Parquet file")
	case string(ends[8:]) != "PAR1" || length > size-12:
		return f, lake.ErrUnfinished
	case length > maxFooter:
		return f, fmt.Errorf("its footer is larger than the limit of %d MiB", maxFooter>>20)
	}
	encoded := make([]byte, length)
	if err := readFull(content, encoded, size-8-length); err != nil {
		return f, err
	}
	if _, ok := decodeThrift(encoded, &f); !ok || len(f.Schema) == 0 {
		return f, fmt.Errorf("%w: its footer cannot be decoded", errDamaged)
	}
	return f, nil
}

func readFull(content io.ReaderAt, buf []byte, offset int64) error {
	if n, err := content.ReadAt(buf, offset); n == len(buf) {
		return nil
	} else if !errors.Is(err, io.EOF) {
		return err
	}
	return fmt.Errorf("%w: it points beyond its end", errDamaged)
}

// decodeThrift decodes the struct that some bytes begin with, and returns its size.
// Skipping it first shows that it is not too deep, and that its lists have all the items which they claim.
func decodeThrift(data []byte, into any) (size int, ok bool) {
	defer func() { ok = recover() == nil && ok }()
	rest := &apache.TMemoryBuffer{Buffer: bytes.NewBuffer(data)}
	protocol := apache.NewTCompactProtocolConf(rest, &apache.TConfiguration{MaxMessageSize: maxFooter})
	if apache.SkipDefaultDepth(context.Background(), protocol, apache.STRUCT) != nil {
		return 0, false
	}
	size = len(data) - rest.Len()
	return size, thrift.Unmarshal(new(thrift.CompactProtocol), data[:size], into) == nil
}
