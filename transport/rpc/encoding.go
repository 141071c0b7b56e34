package rpc

import (
	"encoding/gob"
	"encoding/json"
	"io"
)

// Bulky marks a message that is mostly bytes. It travels as gob, where any other is JSON, which spells bytes out
// in base64. Gob goes by the fields' Go names, so to rename one changes the protocol.
type Bulky interface{ Bulky() }

func encode(w io.Writer, message any) error {
	if _, bulky := message.(Bulky); bulky {
		return gob.NewEncoder(w).Encode(message)
	}
	return json.NewEncoder(w).Encode(message)
}

// decode takes a pointer.
func decode(r io.Reader, message any) error {
	if _, bulky := message.(Bulky); bulky {
		return gob.NewDecoder(r).Decode(message)
	}
	return json.NewDecoder(r).Decode(message)
}
