package rejects

import "time"

// Summary is a stored record without its tuple, which is enough to order, select, count and remove it.
type Summary struct {
	ID        string    `json:"id"`
	Time      time.Time `json:"time"`
	Component string    `json:"component"`
	Cause     string    `json:"cause"`
	// Size is how many bytes the whole record takes in its store.
	Size int `json:"size"`
}

// Summary returns the record's, with no Size.
func (r Record) Summary() Summary {
	return Summary{ID: r.ID, Time: r.Time, Component: r.Component, Cause: r.Cause}
}

// pageBytes bounds the records that are read at one time. One record alone may be larger.
const pageBytes = 8 << 20

// NextPage splits off as many records as are read at one time.
func NextPage(stored []Summary) (page, rest []Summary) {
	n := 0
	for size := 0; n < len(stored); n++ {
		size += stored[n].Size
		if size > pageBytes && n > 0 {
			break
		}
	}
	return stored[:n], stored[n:]
}

// LastPage returns the last records: at most count, and no more than are read at one time.
func LastPage(stored []Summary, count int) []Summary {
	n := 0
	for size := 0; n < min(len(stored), count); n++ {
		size += stored[len(stored)-1-n].Size
		if size > pageBytes && n > 0 {
			break
		}
	}
	return stored[len(stored)-n:]
}

// IDs lists the ids of some records.
func IDs(stored []Summary) []string {
	ids := make([]string, len(stored))
	for i, s := range stored {
		ids[i] = s.ID
	}
	return ids
}
