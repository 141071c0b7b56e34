package shards

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/control"
	"github.com/gale/gale/exec/store"
)

func TestPagesAddUpToTheWholeAnswer(t *testing.T) {
	db := store.New(t.TempDir(), false)
	defer db.Close()
	key := func(n int) []byte { return fmt.Appendf(nil, "%03d", n) }
	var entries control.Entries
	for n := 0; n < 200; n += 2 {
		entries = entries.With(key(n), bytes.Repeat([]byte{byte(n)}, n%20))
	}
	receipt := conf.Receipt{}
	receipt.Sign(0, "a")
	ledger, err := conf.Ledger{}.Committed(conf.Commit{Attempt: 1, Number: 1, Receipt: receipt})
	if err == nil {
		err = db.Stage("s", control.Stage{Attempt: 1, Number: 1, Changes: map[int]control.Entries{0: entries}})
	}
	if err != nil {
		t.Fatal(err)
	}
	read := func(q control.Query) (control.Answer, conf.Version, error) { return db.Read("s", ledger, q) }
	paged := 0
	for seed := range uint64(300) {
		r, in := rand.New(rand.NewPCG(seed, 0)), reading{}
		for range 1 + r.IntN(4) {
			q := control.Query{Limit: r.IntN(2) * r.IntN(600)}
			for n := r.IntN(100); n < 200; n += 1 + r.IntN(30) {
				if from := key(n); r.IntN(2) == 0 {
					q.Spans = q.Spans.With(from, nil)
				} else {
					n += r.IntN(60)
					q.Spans = q.Spans.With(from, key(n))
				}
			}
			in.Queries = append(in.Queries, q)
		}
		whole, _ := answerPage(in, read)
		size := 1 + r.IntN(400)
		got, err := readInPages(in, size, func(in reading) (answers, error) {
			page, err := answerPage(in, read)
			total := 0
			for _, a := range page.Answers {
				total += len(a.Entries)
			}
			if page.Unfinished {
				paged++
			}
			if total > size+30 {
				t.Errorf("seed %d: a page of %d has %d bytes", seed, size, total)
			}
			return page, err
		})
		same := func(a, b control.Answer) bool { return a.Cut == b.Cut && bytes.Equal(a.Entries, b.Entries) }
		if err != nil || !slices.EqualFunc(got.Answers, whole.Answers, same) {
			t.Fatalf("seed %d: got %v, %v; want %v", seed, got, err, whole)
		}
	}
	if paged == 0 {
		t.Error("no answer took several pages")
	}
}
