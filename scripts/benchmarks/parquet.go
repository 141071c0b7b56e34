//go:build linux

package main

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"time"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/parquet-go/parquet-go"
)

var (
	galeParquet        = &contestant{name: "gale to Parquet", run: func(b *bench, t *trial) (sample, error) { return b.toParquet(t, b.galeToParquet) }}
	parquetComparisons = []comparison{
		{figure: rate, ours: galeParquet, against: plainParquet("plain to Parquet", json.Unmarshal), least: 0.8},
		{figure: rate, ours: galeParquet, against: plainParquet("plain to Parquet, JSON v2", func(line []byte, v any) error { return jsonv2.Unmarshal(line, v) })},
	}
)

func plainParquet(name string, decode func([]byte, any) error) *contestant {
	return &contestant{name: name, run: func(b *bench, t *trial) (sample, error) {
		return b.toParquet(t, func(t *trial) error { return plainToParquet(t, decode) })
	}}
}

// click is a JSON line, and a row with the columns and encodings that gale gives it.
type click struct {
	ID      int64     `json:"id" parquet:"id"`
	Time    time.Time `json:"time" parquet:"time,timestamp(microsecond)"`
	User    string    `json:"user" parquet:"user,dict"`
	Page    string    `json:"page" parquet:"page,dict"`
	Country string    `json:"country" parquet:"country,dict"`
	Price   float64   `json:"price" parquet:"price"`
	Mobile  bool      `json:"mobile" parquet:"mobile"`
}

// toParquet times the conversion of a whole file into a folder for each day, start-up included.
func (b *bench) toParquet(t *trial, convert func(*trial) error) (sample, error) {
	lines := 500_000 * b.seconds
	if err := writeClicks(filepath.Join(t.folder, "clicks.jsonl"), lines); err != nil {
		return sample{}, err
	}
	began := time.Now()
	if err := convert(t); err != nil {
		return sample{}, err
	}
	return sample{Rate: float64(lines) / time.Since(began).Seconds()}, t.checkClicks(lines)
}

func writeClicks(path string, lines int) error {
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	w, random := bufio.NewWriter(file), rand.New(rand.NewPCG(1, 1))
	for id := range lines {
		at := time.Date(2026, 3, 1, 0, 0, 0, 0, time.UTC).Add(72 * time.Hour / time.Duration(lines) * time.Duration(id)).Truncate(time.Millisecond)
		fmt.Fprintf(w, `{"id":%d,"time":"%s","user":"user-%d","page":"/products/%d","country":"%s","price":%d.%d9,"mobile":%t}`+"\n", id, at.Format(time.RFC3339Nano),
			random.IntN(100_000), random.IntN(2000), [...]string{"DE", "FR", "JP", "US"}[random.IntN(4)], random.IntN(500), random.IntN(10), random.IntN(2) == 0)
	}
	return errors.Join(w.Flush(), file.Close())
}

// checkClicks requires each line to have one row.
func (t *trial) checkClicks(lines int) error {
	type id struct {
		ID int64 `parquet:"id"`
	}
	paths, _ := filepath.Glob(filepath.Join(t.folder, "out/day=*/*.parquet")) // the pattern is valid
	seen, rows := make([]bool, lines), 0
	for _, path := range paths {
		ids, err := parquet.ReadFile[id](path)
		if err != nil {
			return err
		}
		for _, row := range ids {
			if seen[row.ID] {
				return fmt.Errorf("line %d has two rows", row.ID)
			}
			seen[row.ID], rows = true, rows+1
		}
	}
	if rows != lines {
		return fmt.Errorf("%d lines gave %d rows", lines, rows)
	}
	return nil
}

// plainToParquet uses gale's library for Parquet, in one goroutine. The days come in order, so it has one file open.
func plainToParquet(t *trial, decode func([]byte, any) error) error {
	in, err := os.Open(filepath.Join(t.folder, "clicks.jsonl"))
	if err != nil {
		return err
	}
	defer in.Close()
	lines := bufio.NewScanner(in)
	var next click
	scan := func() (more bool) {
		if more = err == nil && lines.Scan(); more {
			err = decode(lines.Bytes(), &next)
		}
		return more
	}
	for more := scan(); more; {
		day := next.Time.Truncate(24 * time.Hour)
		folder := filepath.Join(t.folder, "out", day.Format("day=2006-01-02"))
		_ = os.MkdirAll(folder, 0o700) // Create fails if this does
		out, failure := os.Create(filepath.Join(folder, "clicks.parquet"))
		if failure != nil {
			return failure
		}
		w := parquet.NewGenericWriter[click](out, parquet.Compression(&parquet.Snappy), parquet.DictionaryMaxBytes(256<<10), parquet.MaxRowsPerRowGroup(500_000))
		for batch := make([]click, 0, 1024); failure == nil && more && next.Time.Sub(day) < 24*time.Hour; batch = batch[:0] {
			for ; more && len(batch) < cap(batch) && next.Time.Sub(day) < 24*time.Hour; more = scan() {
				batch = append(batch, next)
			}
			_, failure = w.Write(batch)
		}
		if failure = errors.Join(failure, w.Close(), out.Sync(), out.Close()); failure != nil {
			return failure
		}
	}
	return errors.Join(err, lines.Err())
}

func (b *bench) galeToParquet(t *trial) error {
	const topology = `
spouts: [{id: lines, type: file, with: {paths: clicks.jsonl}}]
bolts:
  - {id: parse, type: parse, with: {format: json, fields: [id, time, user, page, country, price, mobile], types: {time: time}}}
  - {id: pick, type: map, with: {fields: {id: id, time: time, user: user, page: page, country: country, price: price, mobile: mobile}}}
  - {id: store, type: file, with: {path: "out/day={time:2006-01-02}/clicks.parquet"}}
streams: [{from: lines, to: parse}, {from: parse, to: pick}, {from: pick, to: store}]`
	return b.runTopology(t, "parquet.yaml", topology)
}
