package avro

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/avro"
	"github.com/twmb/avro/ocf"

	"github.com/gale/gale/exec/connector/lake"
	"github.com/gale/gale/exec/topology"
	"github.com/gale/gale/exec/topologytest"
	"github.com/gale/gale/exec/tuple"
)

// containerOf has the library write blocks of three records.
func containerOf(t *testing.T, names []string, options ...ocf.WriterOpt) []byte {
	var file bytes.Buffer
	schema := avro.MustParse(`{"type": "record", "name": "R", "fields": [{"name": "N", "type": "long"}, {"name": "name", "type": "string"}]}`)
	w, err := ocf.NewWriter(&file, schema, append(options, ocf.WithBlockCount(3))...)
	for n := 0; n < len(names) && err == nil; n++ {
		err = w.Encode(map[string]any{"N": int64(n), "name": names[n]})
	}
	if err != nil || w.Close() != nil {
		t.Fatal(err)
	}
	return file.Bytes()
}

func rowsOf(content []byte, mayGrow bool, from int64) (rows []string, _ error) {
	file, fields := lake.File{Path: "day=7/a.avro", Size: int64(len(content)), MayGrow: mayGrow}, []string{"name", "n", "day"}
	s, err := openTable(file, bytes.NewReader(content))
	if err != nil {
		return nil, err
	}
	chosen, _ := lake.Choose(fields, s.Columns(), file.Path)
	for err = s.Begin(chosen, from); err == nil; {
		var row tuple.Row
		var r lake.Record
		if r, err = s.Next(&row); r.Flaw != nil {
			rows = append(rows, r.Flaw.Error())
		} else if encoded, _ := row.Encoded(); err == nil {
			rows = append(rows, fmt.Sprint(tuple.New(&tuple.Schema{Fields: fields}, 0, string(encoded)).Values()))
		}
	}
	return rows, err
}

var (
	names    = []string{"a", "b", "c", "d", "e", "f", "g"}
	wantRows = []string{"[a 0 7]", "[b 1 7]", "[c 2 7]", "[d 3 7]", "[e 4 7]", "[f 5 7]", "[g 6 7]"}
)

func TestAContainerIsReadFromAnyRecord(t *testing.T) {
	for _, options := range [][]ocf.WriterOpt{nil, {ocf.WithCodec(ocf.DeflateCodec(1))}, {ocf.WithCodec(ocf.SnappyCodec())}, {ocf.WithCodec(ocf.MustZstdCodec(nil, nil))}} {
		file := containerOf(t, names, options...)
		for from := range len(names) + 1 {
			if got, err := rowsOf(file, true, int64(from)); !errors.Is(err, io.EOF) || !slices.Equal(got, wantRows[from:]) {
				t.Errorf("from %d: %q, %v", from, got, err)
			}
		}
	}
}

func TestAContainerThatIsCutGivesItsWholeBlocksUnlessItMayGrow(t *testing.T) {
	file := containerOf(t, names)
	for size := range len(file) {
		whole := bytes.HasSuffix(file[:size], file[len(file)-syncSize:])
		if got, err := rowsOf(file[:size], false, 0); len(got)%3 != 0 || !slices.Equal(got, wantRows[:len(got)]) || errors.Is(err, io.EOF) != whole {
			t.Fatalf("%d bytes give %q, %v", size, got, err)
		}
		if got, err := rowsOf(file[:size], true, 0); !whole && (got != nil || !errors.Is(err, lake.ErrUnfinished)) {
			t.Fatalf("%d new bytes give %q, %v", size, got, err)
		}
	}
}

func TestASpoutThatDoesNotFollowReadsTheWholeBlocksOfANewFileThatIsCut(t *testing.T) {
	file, path := containerOf(t, names), t.TempDir()+"/a.avro"
	if err := os.WriteFile(path, file[:len(file)-1], 0o600); err != nil {
		t.Fatal(err)
	}
	topo := topology.New("test")
	source, err := AddSpout(topo, "source", 1, lake.SpoutOptions{Paths: []string{path}, Follow: new(false)})
	if err != nil {
		t.Fatal(err)
	}
	seen := topologytest.Capture(topo, "seen", 1, source.Global())
	topologytest.Run(t, topo, func(t *testing.T, c *topologytest.Cluster) {
		c.WaitEnded()
		if rejected := c.Rejected(); len(seen.All()) != 6 || len(rejected) != 1 || !strings.Contains(rejected[0].Cause, "beyond offset 6") {
			t.Errorf("it emitted %v, and rejected %+v", seen.All(), rejected)
		}
	})
}

func TestABadRecordIsRejectedAloneAndDamageIsFound(t *testing.T) {
	file := bytes.Replace(containerOf(t, []string{"a", "bad", "c"}), []byte("\x06bad"), []byte("\x06b\xffd"), 1)
	if got, _ := rowsOf(file, false, 0); len(got) != 3 || !strings.HasPrefix(got[1], "record 2:") || got[2] != wantRows[2] {
		t.Errorf("got %q", got)
	}
	file = containerOf(t, names, ocf.WithCodec(ocf.SnappyCodec()))
	for i := bytes.Index(file, file[len(file)-syncSize:]); i < len(file); i++ {
		damaged := bytes.Clone(file)
		damaged[i] ^= 0x12
		if got, err := rowsOf(damaged, false, 0); errors.Is(err, io.EOF) || !slices.Equal(got, wantRows[:len(got)]) {
			t.Fatalf("damage at %d gives %q, %v", i, got, err)
		}
	}
}

func TestAContainersSchemaMayHaveAByteOrderMark(t *testing.T) {
	before, after, _ := bytes.Cut(containerOf(t, names), []byte("avro.schema"))
	size, width := binary.Varint(after)
	file := slices.Concat(before, []byte("avro.schema"), binary.AppendVarint(nil, size+3), []byte("\ufeff"), after[width:])
	if got, err := rowsOf(file, false, 0); !errors.Is(err, io.EOF) || !slices.Equal(got, wantRows) {
		t.Errorf("got %q, %v", got, err)
	}
}
