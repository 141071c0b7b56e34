// Package bom is the one place that handles byte order marks. Text after one is UTF-8 or UTF-16, as the mark says, and any other is left as it is.
package bom

import (
	"io"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// NewReader returns a reader of the text without its mark, in UTF-8.
func NewReader(r io.Reader) io.Reader {
	return transform.NewReader(r, unicode.BOMOverride(transform.Nop))
}

// Decode is NewReader for text in memory.
func Decode(text string) string {
	if text == "" || text[0] < 0xef { // as nearly every line does
		return text
	}
	decoded, _ := io.ReadAll(NewReader(strings.NewReader(text))) // neither the source nor the decoders fail
	return string(decoded)
}
