package statesync

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

// A view is only ever a share that the publisher has had, and ends as the last, whatever is lost or restarted.
func TestAViewFollowsItsShareOverALossyLink(t *testing.T) {
	for seed := range uint64(40) {
		random := rand.New(rand.NewPCG(seed, 0))
		token := func() Token { return Token(random.Uint64()) }
		filler := strings.Repeat("x", pageBytes/3)
		source, view := map[string]*Record{}, map[string]string{}
		share := func() map[string]string {
			mine := map[string]string{}
			for id, r := range source {
				if r.Tasks[0] == 1 {
					mine[id] = r.Encoded
				}
			}
			return mine
		}
		history := []map[string]string{{}}
		var p *Publisher
		restart := func() {
			p = NewPublisher([]int{1, 2}, token, func(id string, _ bool) {
				if want, mine := share()[id]; mine && view[id] != want && len(view) > 0 {
					t.Fatalf("seed %d: %s is said to have arrived too soon", seed, id)
				}
			})
			p.Apply(source, true)
		}
		restart()
		s := NewShare(1, token())
		exchange := func(lossy bool) {
			page := p.Want(1, s.At(0))
			if page == nil {
				page = p.Next(1)
			}
			if page == nil || lossy && random.IntN(4) == 0 {
				return
			}
			parsed, err := ParsePage(string(page.Append(nil)))
			if err != nil {
				t.Fatal(err)
			}
			changes, _ := s.Take(0, parsed)
			for _, c := range changes {
				if view[c.ID] = c.Record; c.Removed {
					delete(view, c.ID)
				}
			}
			if !slices.ContainsFunc(history, func(past map[string]string) bool { return maps.Equal(past, view) }) {
				t.Fatalf("seed %d: the view is part of a round", seed)
			}
		}
		for step := range 80 {
			switch id, dice := fmt.Sprint(random.IntN(12)), random.IntN(20); {
			case dice == 0:
				restart()
			case dice == 1:
				s, view = NewShare(1, token()), map[string]string{}
			case dice < 4:
				delete(source, id)
				p.Apply(map[string]*Record{id: nil}, false)
			case dice < 13:
				source[id] = &Record{fmt.Sprint(step, filler), []int{1 + random.IntN(3)/2}}
				p.Apply(map[string]*Record{id: source[id]}, false)
			default:
				exchange(true)
			}
			history = append(history, share())
		}
		for range 12 {
			exchange(false)
		}
		if !s.Complete() || !maps.Equal(view, share()) {
			t.Fatalf("seed %d: the view has %d records, and the share %d", seed, len(view), len(share()))
		}
	}
}

func TestARecordMayPassFromOnePublisherToAnother(t *testing.T) {
	s := NewShare(2, 1)
	round := func(publisher int, c Change) []Change {
		changes, _ := s.Take(publisher, Page{After: s.At(publisher), Token: s.At(publisher) + 1, First: true, Last: true, Changes: []Change{c}})
		return changes
	}
	round(0, Change{ID: "a", Record: "old"})
	round(1, Change{ID: "a", Record: "new"})
	if got := round(0, Change{ID: "a", Removed: true}); !slices.Equal(got, []Change{{ID: "a", Record: "new"}}) {
		t.Errorf("got %v", got)
	}
}
