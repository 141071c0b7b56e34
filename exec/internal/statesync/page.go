package statesync

import (
	"encoding/binary"
	"strings"

	"github.com/gale/gale/exec/tuple"
)

func appendFlag(buf []byte, flag bool) []byte {
	if flag {
		return append(buf, 1)
	}
	return append(buf, 0)
}

// Append encodes the page.
func (p *Page) Append(buf []byte) []byte {
	buf = binary.AppendUvarint(binary.AppendUvarint(buf, uint64(p.After)), uint64(p.Token))
	buf = appendFlag(appendFlag(appendFlag(buf, p.First), p.Last), p.Full)
	for _, c := range p.Changes {
		buf = appendFlag(tuple.AppendText(tuple.AppendText(buf, c.ID), c.Record), c.Removed)
	}
	return buf
}

// ParsePage reverses Append. Each record gets memory of its own, since it may be kept long after the others.
func ParsePage(encoded string) (Page, error) {
	r := tuple.Reader{Rest: encoded}
	p := Page{After: Token(r.Uvarint()), Token: Token(r.Uvarint()), First: r.Uvarint() != 0, Last: r.Uvarint() != 0, Full: r.Uvarint() != 0}
	for r.Rest != "" {
		p.Changes = append(p.Changes, Change{ID: strings.Clone(r.Text()), Record: strings.Clone(r.Text()), Removed: r.Uvarint() != 0})
	}
	return p, r.Err()
}
