// Package rejects has the record of a tuple that was set aside, and how such records are selected and resent.
package rejects

import (
	"encoding/json"
	"time"
)

// Record is a tuple that was set aside.
type Record struct {
	// ID is random, so that storing a record twice keeps it once.
	ID        string    `json:"id"`
	Time      time.Time `json:"time"`
	Component string    `json:"component"`
	Task      int       `json:"task"`
	Source    string    `json:"source"`
	Stream    string    `json:"stream"`
	Cause     string    `json:"cause"`
	// Headline is not stored. A listing has it for a cause of several lines, as the one that says what went wrong.
	Headline string `json:"headline,omitempty"`
	// Tuple is a JSON object for people to read; Encoded is the same tuple, exactly, with the values of Fields.
	Tuple   json.RawMessage `json:"tuple"`
	Encoded []byte          `json:"encoded,omitempty"`
	Fields  []string        `json:"fields,omitempty"`
}
