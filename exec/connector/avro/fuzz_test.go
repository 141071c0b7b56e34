package avro

import (
	"bytes"
	"errors"
	"io"
	"testing"

	"github.com/twmb/avro"
	"github.com/twmb/avro/ocf"

	"github.com/gale/gale/exec/connector/lake"
	"github.com/gale/gale/exec/tuple"
)

func FuzzAnyContainerGivesWholeTuplesOrErrors(f *testing.F) {
	var file bytes.Buffer
	w, err := ocf.NewWriter(&file, avro.MustParse(`{"type": "record", "name": "R", "fields": [{"name": "v", "type": ["null", "R", "double", {"type": "map", "values": "long"}]},
		{"name": "w", "type": {"type": "array", "items": {"type": "long", "logicalType": "timestamp-micros"}}}]}`))
	if err != nil || w.Encode(map[string]any{"v": 1.5, "w": []int64{1, 2}}) != nil || w.Encode(map[string]any{"v": nil, "w": []int64{}}) != nil || w.Close() != nil {
		f.Fatal("cannot write", err)
	}
	f.Add(file.Bytes())
	f.Fuzz(func(t *testing.T, content []byte) {
		s, err := openTable(lake.File{Size: int64(len(content))}, bytes.NewReader(content))
		if err != nil {
			return
		}
		chosen, _ := lake.Choose([]string{"v", "w"}, s.Columns(), "")
		for rows, err := 0, s.Begin(chosen, 0); err == nil && rows < 1000; rows++ {
			var row tuple.Row
			var r lake.Record
			if r, err = s.Next(&row); err == nil && r.Flaw == nil {
				if encoded, _ := row.Encoded(); tuple.FieldOf(encoded, 1).Encoded() == "" {
					t.Fatalf("the tuple %q is not whole", encoded)
				}
			} else if errors.Is(err, io.ErrUnexpectedEOF) {
				t.Fatal("the error names no cause:", err)
			}
		}
	})
}
