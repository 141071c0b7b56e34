package httpapi

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"math"
	"net/http"
	"slices"
	"strings"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/rejects"
	"github.com/gale/gale/node/api"
	"github.com/gale/gale/node/internal/lifecycle"
)

func selectionOf(r *http.Request) (s rejects.Selection, _ error) {
	query := r.URL.Query()
	s = rejects.Selection{IDs: query["id"], Cause: query.Get("cause"), Group: query.Get("group"), Search: query.Get("search")}
	if until := query.Get("until"); until != "" && s.Until.UnmarshalText([]byte(until)) != nil {
		return s, failure(http.StatusBadRequest, "until is %q, but must be a time such as 2030-01-02T15:04:05Z", until)
	}
	return s, nil
}

func (c *Cluster) rejected(r *http.Request) (streamedJSON, error) {
	last, badLast := number(r, "last", -1, 0, math.MaxInt32)
	skip, badSkip := number(r, "skip", 0, 0, math.MaxInt32)
	selection, badSelection := selectionOf(r)
	if err := cmp.Or(badLast, badSkip, badSelection); err != nil {
		return nil, err
	}
	listing, err := c.ListRejected(r.Context(), r.PathValue("name"), selection, int(last), int(skip))
	return func(w io.Writer) error { return writeRejected(w, listing) }, err
}

func (c *Cluster) rejectedGroups(r *http.Request) (api.RejectedGroups, error) {
	selection, err := selectionOf(r)
	if err != nil {
		return api.RejectedGroups{}, err
	}
	return c.GroupRejected(r.Context(), r.PathValue("name"), selection)
}

func (c *Cluster) rejectedCounts(r *http.Request) ([]api.RejectedCount, error) {
	onlyKilled, err := flag(r, "killed")
	if err != nil {
		return nil, err
	}
	return c.CountRejected(r.Context(), onlyKilled)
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
			if strings.Contains(tuple.Cause, "\n") {
				tuple.Headline = conf.Headline(tuple.Cause)
			}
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
