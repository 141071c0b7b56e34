//go:build linux

package main

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/gale/gale/scripts/benchmarks/round"
)

// nexmarkEvents is how many each query gets for each of --seconds. Both engines get the same, so that their answers can be compared.
const nexmarkEvents = 400_000

func nexmarkComparisons() (all []comparison) {
	var memories []comparison
	for q := range 23 {
		// Each contestant's answer must be that of the first.
		answer := new(string)
		ours := &contestant{name: fmt.Sprintf("gale q%02d", q), run: nexmarkRound(q, "integration/testdata/sql/nexmark.sql", answer, func(b *bench, t *trial, query, events string) []string {
			return []string{b.path("gale"), "run", b.path("jobs"), "--data-dir", "data", "--", "-job", "nexmark", "-corpus", query, "-out", t.folder, "-keys", events, "-measure", fmt.Sprint(b.seconds)}
		})}
		if q == 6 { // Flink cannot run it
			all = append(all, comparison{figure: rate, ours: ours})
			continue
		}
		options := []string{"-XX:+UseParallelGC", "-Xms6g", "-Xmx6g"}
		theirs := &contestant{name: fmt.Sprintf("Flink q%02d", q), peer: "flink", settings: options,
			run: nexmarkRound(q, "scripts/benchmarks/flink/nexmark.sql", answer, func(b *bench, t *trial, query, events string) []string {
				return slices.Concat([]string{"java", "-cp", b.classPaths["flink"], "-Djava.io.tmpdir=" + t.folder, "-Dquery=" + query, "-Dout=" + t.folder, "-Dkeys=" + events},
					options, b.jvmOptions, []string{"Nexmark"})
			})}
		all = append(all, comparison{figure: rate, ours: ours, against: theirs, least: 1})
		memories = append(memories, comparison{figure: memory, ours: ours, against: theirs})
	}
	return append(all, memories...)
}

func nexmarkRound(q int, queries string, answer *string, command func(b *bench, t *trial, query, events string) []string) func(*bench, *trial) (sample, error) {
	return func(b *bench, t *trial) (s sample, _ error) {
		text, err := os.ReadFile(queries)
		if err != nil {
			return s, err
		}
		sql, _, _ := strings.Cut(regexp.MustCompile(fmt.Sprintf(`(?s)-- q%d\b.*`, q)).FindString(string(text)), "\n\n")
		query, events := filepath.Join(t.folder, "query.sql"), nexmarkEvents*b.seconds
		if err := os.WriteFile(query, []byte(sql), 0o600); err != nil {
			return s, err
		}
		words := command(b, t, query, fmt.Sprint(events))
		p, err := t.start(nil, words[0], words[1:]...)
		if err == nil {
			err = t.await(p, "tally-*.json", 1)
		}
		if err == nil {
			err = t.until("it did not exit", func() bool { return !p.running() })
		}
		if err != nil {
			return s, err
		}
		tallies, err := readAll[round.Tally](filepath.Join(t.folder, "tally-*.json"))
		var rows, digest, took int64
		for _, tally := range tallies {
			rows, digest, took = rows+tally.Counts["rows"], digest+tally.Counts["digest"], max(took, tally.Counts["took"])
		}
		if got := fmt.Sprintf("%d rows with the hash %x", rows, digest); err == nil && *answer == "" {
			*answer = got
		} else if err == nil && got != *answer {
			err = fmt.Errorf("its answer is %s, and another's was %s", got, *answer)
		}
		for _, bytes := range t.peak {
			s.PeakBytes += float64(bytes)
		}
		s.Rate = float64(events) / time.Duration(took).Seconds()
		return s, err
	}
}
