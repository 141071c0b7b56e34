package ingest

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"unicode/utf8"
)

// maxRecords bounds the objects of one request.
const maxRecords = 100_000

// split returns each JSON object of a body as one line. They may also be indented, or in an array.
func split(body []byte) (records []string, err error) {
	body = bytes.TrimPrefix(body, []byte("\uFEFF"))
	decoder := json.NewDecoder(bytes.NewReader(body))
	mistake := func(offset int64, cause any) error {
		return fmt.Errorf("line %d: %v; none of the request was taken", 1+bytes.Count(body[:offset], []byte("\n")), cause)
	}
	inArray := bytes.HasPrefix(bytes.TrimSpace(body), []byte("["))
	if inArray {
		_, _ = decoder.Token() // it is the bracket
	}
	var raw json.RawMessage
	var line bytes.Buffer
	for {
		if inArray && !decoder.More() {
			if _, err := decoder.Token(); err != nil {
				return nil, mistake(decoder.InputOffset(), "the array is not closed")
			}
			inArray = false
		}
		rest := body[decoder.InputOffset():]
		start := int64(len(body) - len(bytes.TrimLeft(rest, ", \t\r\n")))
		switch err := decoder.Decode(&raw); {
		case errors.Is(err, io.EOF) && !inArray:
			return records, nil
		case err != nil:
			return nil, mistake(start, fmt.Errorf("this is not JSON: %w", err))
		case raw[0] != '{':
			return nil, mistake(start, "this is JSON, but not an object")
		case !utf8.Valid(raw):
			return nil, mistake(start, "this is not UTF-8")
		case len(records) == maxRecords:
			return nil, mistake(start, fmt.Sprintf("a request may have at most %d objects", maxRecords))
		}
		line.Reset()
		_ = json.Compact(&line, raw) // it has just been decoded
		records = append(records, line.String())
	}
}
