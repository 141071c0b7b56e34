package shards

import (
	"bytes"
	"errors"
	"slices"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/control"
)

// readPage is about the most that a node reads for one answer, in bytes. A page ends with the entry that passes it.
const readPage = 64 << 20

// answerPage answers queries in turn until the page is full.
func answerPage(in reading, read func(control.Query) (control.Answer, conf.Version, error)) (out answers, _ error) {
	room := in.Page
	for _, q := range in.Queries {
		q.Page = max(room, 0)
		answer, v, err := read(q)
		if err != nil {
			return out, err
		}
		out.Answers, out.Number = append(out.Answers, answer), max(out.Number, v.Number)
		if room -= len(answer.Entries); in.Page > 0 && room <= 0 {
			out.Unfinished = !answer.Cut
			break
		}
	}
	return out, nil
}

// readInPages asks for pages of a size until every query is answered. A later page may be of a later commit, as a later query may.
func readInPages(in reading, size int, ask func(reading) (answers, error)) (all answers, _ error) {
	in.Page, in.Queries = size, slices.Clone(in.Queries)
	var begun control.Entries
	for len(in.Queries) > 0 {
		page, err := ask(in)
		if err != nil {
			return answers{}, err
		} else if len(page.Answers) == 0 || len(page.Answers) > len(in.Queries) {
			return answers{}, errors.New("its answers do not match the queries")
		}
		done := len(page.Answers)
		if page.Unfinished {
			done--
			in.Queries[done] = rest(in.Queries[done], page.Answers[done].Entries)
		}
		if begun != nil {
			page.Answers[0].Entries, begun = append(begun, page.Answers[0].Entries...), nil
		}
		if page.Unfinished {
			begun = page.Answers[done].Entries
		}
		all.Answers, all.Number, in.Queries = append(all.Answers, page.Answers[:done]...), max(all.Number, page.Number), in.Queries[done:]
	}
	return all, nil
}

// rest returns what is left of a query after the start of its answer.
func rest(q control.Query, got control.Entries) control.Query {
	var next []byte
	for key := range got.All() {
		next = key
	}
	next = append(slices.Clip(next), 0)
	left := control.Query{Shard: q.Shard}
	if q.Limit > 0 {
		left.Limit = max(q.Limit-len(got), 1)
	}
	for from, to := range q.SortedSpans() {
		if bytes.Compare(from, next) >= 0 {
			left.Spans = left.Spans.With(from, to)
		} else if bytes.Compare(next, to) < 0 {
			left.Spans = left.Spans.With(next, to)
		}
	}
	return left
}
