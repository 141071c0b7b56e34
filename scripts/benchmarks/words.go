//go:build linux

package main

import (
	"bufio"
	"bytes"
	"maps"
	"strings"
)

const (
	countingBolts = `{id: split, type: split, parallelism: 2}, {id: count, type: count, parallelism: 2, with: {by: word}},
  {id: store, type: sql, with: {url: "sqlite:out.db", table: out, key: word}}`
	countingStreams = `{from: lines, to: split}, {from: split, to: count}`
)

var (
	fileOfWords = countingWords(wordsFile("words.txt", false))
	fileWithHot = countingWords(wordsFile("hot-words.txt", true))
	// A filter sees every total, and passes on each word's thousands.
	everyTotal = fileJob{input: thousands, query: fileOfWords.query,
		bolts:   countingBolts + `, {id: round, type: filter, parallelism: 2, with: {where: "count % 1000 == 0"}}`,
		streams: countingStreams + `, {from: count, to: round}, {from: round, to: store}`}

	wordsByLoop = fileOfWords.byLoop("loop over a file", countWords)
	wordsInYAML = fileOfWords.byGale("gale in YAML")

	yamlComparisons = []comparison{
		{figure: rate, ours: wordsInYAML, against: wordsByLoop, least: 1.3},
		{figure: rate, ours: everyTotal.byGale("gale in YAML, every total"), against: wordsByLoop, least: 0.8},
	}
	hotKeyComparison = comparison{figure: rate, ours: fileWithHot.byGale("gale in YAML, a hot key"), against: wordsInYAML, least: 0.8}
)

func countingWords(input func(*bench) (*inputFile, error)) fileJob {
	return fileJob{input: input, bolts: countingBolts, streams: countingStreams + `, {from: count, to: store}`, query: `SELECT word, count FROM out`}
}

// wordsFile repeats the corpus, with a million lines for each second of a round. With hot, every other word is the same.
func wordsFile(name string, hot bool) func(*bench) (*inputFile, error) {
	return func(b *bench) (*inputFile, error) {
		return b.once(name, func(w *bufio.Writer, f *inputFile) error {
			c, err := b.corpus(usualWords)
			copies := b.seconds * 1_000_000 / corpusLines
			var text strings.Builder
			for _, line := range c.lines {
				for i, word := range line {
					if hot && i%2 == 0 {
						word = "hottest"
					}
					f.answer[word] += int64(copies)
					text.WriteString(word + " \n"[(i+1)/len(line):][:1])
				}
			}
			for range copies {
				_, _ = w.WriteString(text.String()) // Flush reports any error
			}
			f.lines = copies * corpusLines
			return err
		})
	}
}

func thousands(b *bench) (*inputFile, error) {
	all, err := fileOfWords.input(b)
	if err != nil {
		return nil, err
	}
	f := &inputFile{path: all.path, lines: all.lines, answer: map[string]int64{}}
	for word, n := range all.answer {
		f.answer[word] = n / 1000 * 1000
	}
	maps.DeleteFunc(f.answer, func(_ string, n int64) bool { return n == 0 })
	return f, nil
}

func countWords() (take func([]byte) error, answer func() map[string]int64) {
	counts := map[string]*int64{}
	take = func(line []byte) error {
		for word := range bytes.FieldsSeq(line) {
			n := counts[string(word)]
			if n == nil {
				n = new(int64)
				counts[string(word)] = n
			}
			*n++
		}
		return nil
	}
	return take, func() map[string]int64 {
		all := map[string]int64{}
		for word, n := range counts {
			all[word] = *n
		}
		return all
	}
}
