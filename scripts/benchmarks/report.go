//go:build linux

package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"os"
	"slices"
	"strconv"
	"strings"
)

// figure is one thing that a sample measures. The scale turns it into its unit.
type figure struct {
	name, unit string
	scale      float64
	of         func(sample) float64
}

var (
	rate       = figure{"rate", "M/s", 1e-6, func(s sample) float64 { return s.Rate }}
	hop        = figure{"time a hop", "ns", 1e9, func(s sample) float64 { return 0.1 / s.Rate }}
	p50        = figure{"p50", "ms", 1e3, func(s sample) float64 { return s.P50 }}
	p99        = figure{"p99", "ms", 1e3, func(s sample) float64 { return s.P99 }}
	cpu        = figure{"CPU a line", "ns", 1e9, func(s sample) float64 { return s.CPUPerLine }}
	memory     = figure{"peak memory", "MiB", 1.0 / (1 << 20), func(s sample) float64 { return s.PeakBytes }}
	start      = figure{"first tuple", "ms", 1e3, func(s sample) float64 { return s.Start }}
	idle       = figure{"CPU a node", "% of a core", 100, func(s sample) float64 { return s.IdleCores }}
	gap        = figure{"longest gap in acks", "s", 1, func(s sample) float64 { return s.Gap }}
	commitGap  = figure{"longest gap in commits", "s", 1, func(s sample) float64 { return s.CommitGap }}
	memoryAKey = figure{"peak memory a key", "bytes", 1, func(s sample) float64 { return s.PeakBytes / stateKeys }}
	imbalance  = figure{"busiest task", "× the mean", 1, func(s sample) float64 { return s.Imbalance }}
	crossed    = figure{"lines that crossed", "%", 100, func(s sample) float64 { return s.Crossed }}
)

func threeDigits(v float64) string {
	rounded, _ := strconv.ParseFloat(fmt.Sprintf("%.3g", v), 64) // it has just been printed
	return strconv.FormatFloat(rounded, 'f', -1, 64)
}

func (f figure) text(v float64) string {
	if v == 0 {
		return "not measured"
	}
	return threeDigits(v*f.scale) + " " + f.unit
}

func (s sample) String() string {
	var parts []string
	for _, f := range []figure{rate, p50, p99, cpu, memory, start, idle, gap, commitGap, crossed} {
		if v := f.of(s); v != 0 {
			parts = append(parts, f.name+" "+f.text(v))
		}
	}
	return strings.Join(parts, ", ")
}

// row is a comparison's outcome, as the table shows it.
type row struct {
	Workload string `json:"workload"`
	Figure   string `json:"figure"`
	Ours     string `json:"ours"`
	Against  string `json:"against,omitempty"`
	// Ratio is of the medians.
	Ratio  float64 `json:"ratio,omitempty"`
	Target string  `json:"target,omitempty"`
	// Verdict is "met" or "missed", or empty if there is no target or no figure.
	Verdict string `json:"verdict,omitempty"`
}

func (c comparison) row(all results) row {
	judged, show := all.median(c.ours, c.figure.of), c.figure.text
	r := row{Figure: c.figure.name, Ours: c.ours.name + ": " + show(judged)}
	if c.against != nil {
		theirs := all.median(c.against, c.figure.of)
		if r.Against = c.against.name + ": " + show(theirs); theirs > 0 {
			r.Ratio = judged / theirs
		}
		judged, show = r.Ratio, func(v float64) string { return threeDigits(v) + "×" }
	}
	met := judged >= c.least
	if c.least > 0 {
		r.Target = "≥ " + show(c.least)
	} else if met = judged <= c.most; c.most > 0 {
		r.Target = "≤ " + show(c.most)
	}
	if r.Target != "" && judged > 0 {
		r.Verdict = map[bool]string{true: "met", false: "missed"}[met]
	}
	return r
}

func (w workload) meanRow(all results) row {
	var logs, count float64
	for _, c := range w.comparisons {
		if r := c.row(all); r.Figure == rate.name && r.Ratio > 0 {
			logs, count = logs+math.Log(r.Ratio), count+1
		}
	}
	r := row{Workload: w.name, Figure: rate.name, Ours: fmt.Sprint("the geometric mean of ", count), Target: "≥ " + threeDigits(w.mean) + "×"}
	if count > 0 {
		r.Ratio = math.Exp(logs / count)
		r.Verdict = map[bool]string{true: "met", false: "missed"}[r.Ratio >= w.mean]
	}
	return r
}

// report prints a Markdown table, or JSON that also has every round and the peers' settings.
func report(chosen []workload, all results, asJSON bool) error {
	var rows []row
	for _, w := range chosen {
		for _, c := range w.comparisons {
			r := c.row(all)
			r.Workload = w.name
			rows = append(rows, r)
		}
		if w.mean > 0 {
			rows = append(rows, w.meanRow(all))
		}
	}
	if asJSON {
		contestants := slices.SortedFunc(maps.Values(all), func(a, b *result) int { return cmp.Compare(a.Contestant, b.Contestant) })
		return json.NewEncoder(os.Stdout).Encode(map[string]any{"rows": rows, "contestants": contestants})
	}
	fmt.Println("| workload | figure | | against | ratio | target | |\n|---|---|---|---|---|---|---|")
	for _, r := range rows {
		ratio := ""
		if r.Ratio > 0 {
			ratio = threeDigits(r.Ratio) + "×"
		}
		fmt.Println("|", strings.Join([]string{r.Workload, r.Figure, r.Ours, r.Against, ratio, r.Target, r.Verdict}, " | "), "|")
	}
	return nil
}
