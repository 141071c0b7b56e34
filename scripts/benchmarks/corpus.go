//go:build linux

package main

import (
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"

	"github.com/gale/gale/scripts/benchmarks/round"
)

const (
	corpusLines  = 100_000
	wordsPerLine = 10
	usualWords   = 10_000
)

// corpus is the word count's input, which is the same in every run.
type corpus struct {
	path  string
	lines [][]string
}

// corpus returns lines whose words follow Zipf's law, with exponent 1, over that many words of 3 to 10 letters.
func (b *bench) corpus(words int) (*corpus, error) {
	if c := b.corpora[words]; c != nil {
		return c, nil
	}
	random := rand.New(rand.NewPCG(1, uint64(words)))
	vocabulary, weights, total := makeVocabulary(random, words), make([]float64, words), 0.0
	for rank := range weights {
		total += 1 / float64(rank+1)
		weights[rank] = total
	}
	c := &corpus{path: b.path(fmt.Sprintf("corpus-%d.txt", words))}
	var text strings.Builder
	for range corpusLines {
		line := make([]string, wordsPerLine)
		for i := range line {
			rank, _ := slices.BinarySearch(weights, random.Float64()*total)
			line[i] = vocabulary[rank]
		}
		c.lines = append(c.lines, line)
		text.WriteString(strings.Join(line, " ") + "\n")
	}
	b.corpora[words] = c
	return c, os.WriteFile(c.path, []byte(text.String()), 0o600)
}

func makeVocabulary(random *rand.Rand, size int) []string {
	var words []string
	for seen := map[string]bool{}; len(words) < size; {
		letters := make([]byte, 3+random.IntN(8))
		for i := range letters {
			letters[i] = byte('a' + random.IntN(26))
		}
		if word := string(letters); !seen[word] {
			seen[word], words = true, append(words, word)
		}
	}
	return words
}

// counts returns the right answer after that many lines, cycling through the corpus.
func (c *corpus) counts(lines int64) map[string]int64 {
	counts := map[string]int64{}
	for i, line := range c.lines {
		if times := (lines + corpusLines - 1 - int64(i)) / corpusLines; times > 0 {
			for _, word := range line {
				counts[word] += times
			}
		}
	}
	return counts
}

// chainSum returns the right answer for the numbers below n, each increased ten times. It wraps as they do.
func chainSum(n int64) map[string]int64 {
	return map[string]int64{"sum": n/2*(n-1) + n%2*(n/2) + 10*n}
}

// windowSums returns each key's counts summed over all windows. Every event is in ten.
func windowSums(events int64) map[string]int64 {
	sums := map[string]int64{}
	for n := range int64(round.WindowKeys) {
		sums[fmt.Sprint(round.WindowKey(n))] = 10 * ((events + round.WindowKeys - 1 - n) / round.WindowKeys)
	}
	return sums
}
