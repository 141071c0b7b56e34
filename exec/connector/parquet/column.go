package parquet

import (
	"bytes"
	"fmt"
	"hash/crc32"
	"io"
	"math/bits"
	"sync"

	"github.com/andybalholm/brotli"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/s2"
	"github.com/klauspost/compress/zstd"
	"github.com/parquet-go/parquet-go/format"
	"github.com/pierrec/lz4/v4"
)

// column reads one leaf's chunk of a row group, a page at a time. Its methods panic with the error that ends the file.
type column struct {
	leaf    *node
	convert converter
	content io.ReaderAt
	codec   format.CompressionCodec
	// buffered has the bytes before offset that have not been used. Ahead is how many are read at once, up to end.
	buffered           []byte
	offset, end, ahead int64
	// held is the bytes of all the file's open pages and dictionaries, of which pageSize is this column's page.
	held     *int
	pageSize int

	dictionary               *dictionary
	definitions, repetitions runs
	values                   values
	// left counts the page's values after the present one, whose levels these are. At the end, ended is set and they are 0.
	left                   int32
	definition, repetition uint64
	ended                  bool
}

// advance goes to the next value. The present one must have been taken, if it is there.
func (c *column) advance() {
	if c.ended {
		panic(fmt.Errorf("%w: its column %q has too few values", errDamaged, c.leaf.Name))
	}
	for c.left <= 0 {
		if c.ended = len(c.buffered) == 0 && c.offset >= c.end; c.ended {
			c.definition, c.repetition = 0, 0
			return
		}
		c.readPage()
	}
	c.left, c.definition, c.repetition = c.left-1, c.definitions.next(), c.repetitions.next()
}

// fill buffers that many bytes, or all that the chunk has left.
func (c *column) fill(size int) {
	if more := min(max(int64(size-len(c.buffered)), c.ahead), c.end-c.offset); size > len(c.buffered) && more > 0 {
		grown := make([]byte, int64(len(c.buffered))+more)
		if err := readFull(c.content, grown[copy(grown, c.buffered):], c.offset); err != nil {
			panic(err)
		}
		c.buffered, c.offset = grown, c.offset+more
	}
}

func (c *column) readHeader() (header format.PageHeader) {
	for _, room := range []int{8 << 10, maxFooter} { // statistics can make it large
		c.fill(room)
		if size, ok := decodeThrift(c.buffered, &header); ok {
			c.buffered = c.buffered[size:]
			return header
		}
	}
	panic(fmt.Errorf("%w: a page of its column %q has no header", errDamaged, c.leaf.Name))
}

func (c *column) readPage() {
	header := c.readHeader()
	size := int(max(header.UncompressedPageSize, header.CompressedPageSize))
	if *c.held, c.pageSize = *c.held-c.pageSize+size, size; *c.held > maxPages {
		panic(fmt.Errorf("the pages of one row need more than the limit of %d MiB; read fewer fields", maxPages>>20))
	}
	c.fill(int(header.CompressedPageSize))
	data := take(&c.buffered, uint64(header.CompressedPageSize))
	if header.CRC != 0 && uint32(header.CRC) != crc32.ChecksumIEEE(data) {
		panic(fmt.Errorf("%w: a page of its column %q fails its checksum", errDamaged, c.leaf.Name))
	}
	c.repetitions, c.definitions = runs{width: uint(bits.Len64(c.leaf.repetition))}, runs{width: uint(bits.Len64(c.leaf.definition))}
	switch size := int(header.UncompressedPageSize); header.Type {
	case format.DictionaryPage:
		c.dictionary, c.pageSize = newDictionary(c.leaf, c.unpack(data, size), int(header.DictionaryPageHeader.V.NumValues)), 0
	case format.DataPage:
		h := header.DataPageHeader.V
		data = c.unpack(data, size)
		for i, levels := range []*runs{&c.repetitions, &c.definitions} {
			if encoding := [...]format.Encoding{h.RepetitionLevelEncoding, h.DefinitionLevelEncoding}[i]; levels.width > 0 && encoding != format.RLE {
				panic(fmt.Errorf("its column %q has levels in the encoding %s, which gale does not read", c.leaf.Name, encoding))
			} else if levels.width > 0 {
				levels.data = takeSized(&data)
			}
		}
		c.begin(h.NumValues, h.Encoding, data)
	case format.DataPageV2:
		h := header.DataPageHeaderV2.V
		c.repetitions.data = take(&data, uint64(h.RepetitionLevelsByteLength))
		c.definitions.data = take(&data, uint64(h.DefinitionLevelsByteLength))
		if len(data) > 0 && (!h.IsCompressed.Valid || h.IsCompressed.V) {
			data = c.unpack(data, size-len(c.repetitions.data)-len(c.definitions.data))
		}
		c.begin(h.NumValues, h.Encoding, data)
	}
}

func (c *column) begin(count int32, encoding format.Encoding, data []byte) {
	var err error
	if c.left = count; encoding == format.RLEDictionary || encoding == format.PlainDictionary { //nolint:staticcheck // many writers still use it
		c.values = c.dictionary.lookUp(data)
	} else if len(data) == 0 { // all are null
		c.values = nil
	} else if c.values, err = newValues(c.leaf, encoding, data); err != nil {
		panic(err)
	}
}

var zstdDecoder = sync.OnceValues(func() (*zstd.Decoder, error) {
	return zstd.NewReader(nil, zstd.WithDecodeAllCapLimit(true), zstd.WithDecoderMaxMemory(maxPages))
})

// unpack never gives more than the size that a page's header states.
func (c *column) unpack(packed []byte, size int) []byte {
	if c.codec == format.Uncompressed {
		return packed
	}
	var err error
	var stream io.Reader
	data, n := make([]byte, size), 0
	switch c.codec {
	case format.Snappy:
		if n, err = s2.DecodedLen(packed); err == nil && n == size {
			_, err = s2.Decode(data, packed)
		}
	case format.Zstd:
		decoder, _ := zstdDecoder() // its options are valid
		data, err = decoder.DecodeAll(packed, data[:0])
		n = len(data)
	case format.Lz4Raw:
		n, err = lz4.UncompressBlock(packed, data)
	case format.Gzip:
		stream, err = gzip.NewReader(bytes.NewReader(packed))
	case format.Brotli:
		stream = brotli.NewReader(bytes.NewReader(packed))
	default:
		panic(fmt.Errorf("its column %q has the compression %s, which gale does not read", c.leaf.Name, c.codec))
	}
	if stream != nil && err == nil {
		n, err = io.ReadFull(stream, data)
	}
	if err != nil || n != size {
		panic(fmt.Errorf("%w: a page of its column %q cannot be unpacked", errDamaged, c.leaf.Name))
	}
	return data
}
