package parse

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

func TestWordsAreThoseOfFields(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 0))
	pieces := []string{"a", "word", " ", " ", "!~\x7f", strings.Repeat("long", 20), "\t", "\u00a0", "é", "\x00", "\xff", "\u2003", "\n"}
	for range 20_000 {
		var text string
		for kinds, left := 1+random.IntN(len(pieces)), random.IntN(50); left > 0; left-- {
			text += pieces[random.IntN(kinds)]
		}
		if got := appendWords(nil, text); !slices.Equal(got, strings.Fields(text)) {
			t.Fatalf("%q gave %q", text, got)
		}
	}
}
