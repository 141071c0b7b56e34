package ingest

import (
	"bytes"
	"encoding/json"
	"fmt"

	"github.com/gale/gale/exec/connector/parse"
)

// maxRecords bounds the objects of one request.
const maxRecords = 100_000

// split returns each JSON object of a body as one line.
func split(body []byte) (records []string, err error) {
	var line bytes.Buffer
	err = parse.Objects(body, func(raw json.RawMessage) error {
		if len(records) == maxRecords {
			return fmt.Errorf("a request may have at most %d objects", maxRecords)
		}
		line.Reset()
		_ = json.Compact(&line, raw) // it has just been decoded
		records = append(records, line.String())
		return nil
	})
	if err != nil {
		return nil, fmt.Errorf("%w; none of the request was taken", err)
	}
	return records, nil
}
