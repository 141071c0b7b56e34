package httpapi

import (
	"encoding/json"
	"fmt"
	"io"
	"math"
	"net/http"
	"slices"

	"github.com/gale/gale/exec/rejects"
	"github.com/gale/gale/node/internal/lifecycle"
)

func (c *Cluster) rejected(r *http.Request) (streamedJSON, error) {
	last, err := number(r, "last", -1, 0, math.MaxInt32)
	if err != nil {
		return nil, err
	}
	query := r.URL.Query()
	listing, err := c.ListRejected(r.Context(), r.PathValue("name"), rejects.Selection{IDs: query["id"], Cause: query.Get("cause")}, int(last))
	return func(w io.Writer) error { return writeRejected(w, listing) }, err
}

// writeRejected writes an api.RejectedTuples, and holds only a page of it at a time.
func writeRejected(w io.Writer, listing lifecycle.RejectedListing) error {
	encoder, separator, warnings := json.NewEncoder(w), "", listing.Warnings
	fmt.Fprint(w, `{"tuples":[`)
	for page, err := range listing.Pages {
		if err != nil && !slices.Contains(warnings, err.Error()) {
			warnings = append(warnings, err.Error())
		}
		for _, tuple := range page {
			fmt.Fprint(w, separator)
			if err := encoder.Encode(tuple); err != nil {
				return err
			}
			separator = ","
		}
	}
	fmt.Fprint(w, "]")
	if listing.Earlier > 0 {
		fmt.Fprintf(w, `,"earlier":%d`, listing.Earlier)
	}
	if len(warnings) > 0 {
		fmt.Fprint(w, `,"warnings":`)
		if err := encoder.Encode(warnings); err != nil {
			return err
		}
	}
	_, err := fmt.Fprintln(w, "}")
	return err
}
