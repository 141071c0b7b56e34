// Package view converts between bytes and strings with no copy. The plain conversions are its safe twins.
package view

import "unsafe"

// String returns some bytes as a string, which is good only for as long as they do not change.
func String(b []byte) string { return unsafe.String(unsafe.SliceData(b), len(b)) }

// Bytes returns a string's bytes, which must not be changed.
func Bytes(s string) []byte { return unsafe.Slice(unsafe.StringData(s), len(s)) }
