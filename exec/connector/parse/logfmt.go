package parse

import (
	"fmt"
	"slices"
	"strings"

	"github.com/go-logfmt/logfmt"

	"github.com/gale/gale/exec/tuple"
)

// Logfmt returns the format of key=value pairs. Values are text; one that is missing or empty is nil.
func Logfmt(fields ...string) Format { return logfmtFormat(fields) }

type logfmtFormat []string

func (f logfmtFormat) Fields() []string { return f }

func (f logfmtFormat) Parse(text string, row *tuple.Row) error {
	pairs, empty := map[string]any{}, map[string]bool{}
	decoder := logfmt.NewDecoderSize(strings.NewReader(text), len(text)+1)
	for decoder.ScanRecord() {
		for decoder.ScanKeyval() {
			if value := decoder.Value(); len(value) > 0 {
				pairs[string(decoder.Key())] = string(value)
			} else if slices.Contains(f, string(decoder.Key())) {
				empty[string(decoder.Key())] = true
			}
		}
	}
	if err := decoder.Err(); err != nil {
		return fmt.Errorf("not logfmt: %w", err)
	}
	for key := range empty {
		if pairs[key] == nil && strings.Contains(text, key+"=") { // a bare word may be prose
			pairs[key] = nil
		}
	}
	return addMembers(row, pairs, f)
}
