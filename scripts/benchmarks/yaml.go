//go:build linux

package main

import (
	"bufio"
	"database/sql"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"time"
)

// fileJob is one that reads a whole file. It is timed from start to end, since that is what its user waits for.
type fileJob struct {
	// input makes the file once, and returns the right answer.
	input func(b *bench) (*inputFile, error)
	// bolts and streams follow a file spout with the id lines. The sink's table is out, and query reads names and numbers from that.
	bolts, streams, query string
}

type inputFile struct {
	path   string
	lines  int
	answer map[string]int64
}

// once writes a file of the bench's by a function, unless this run has done so.
func (b *bench) once(name string, write func(w *bufio.Writer, f *inputFile) error) (*inputFile, error) {
	if f := b.files[name]; f != nil {
		return f, nil
	}
	f := &inputFile{path: b.path(name), answer: map[string]int64{}}
	file, err := os.Create(f.path)
	if err != nil {
		return nil, err
	}
	w := bufio.NewWriterSize(file, 1<<20)
	b.files[name] = f
	return f, errors.Join(write(w, f), w.Flush(), file.Sync(), file.Close())
}

func (b *bench) removeFiles() {
	for _, f := range b.files {
		_ = os.Remove(f.path) // it is only large
	}
}

func (j fileJob) timed(name string, run func(b *bench, t *trial, path string) (answer func() (map[string]int64, error), _ error)) *contestant {
	return &contestant{name: name, run: func(b *bench, t *trial) (sample, error) {
		f, err := j.input(b)
		if err != nil {
			return sample{}, err
		}
		began := time.Now()
		answer, err := run(b, t, f.path)
		if err != nil {
			return sample{}, err
		}
		s := sample{Rate: float64(f.lines) / time.Since(began).Seconds(), CPUPerLine: t.cpu() / float64(f.lines)}
		got, err := answer()
		if err == nil && !maps.Equal(got, f.answer) {
			err = fmt.Errorf("a wrong answer, with %d values where %d were due", len(got), len(f.answer))
		}
		return s, err
	}}
}

// byLoop does the job on one goroutine, and keeps its answer in memory. A line is good only during its call.
func (j fileJob) byLoop(name string, start func() (take func(line []byte) error, answer func() map[string]int64)) *contestant {
	return j.timed(name, func(_ *bench, _ *trial, path string) (func() (map[string]int64, error), error) {
		file, err := os.Open(path)
		if err != nil {
			return nil, err
		}
		defer file.Close()
		take, answer := start()
		lines := bufio.NewScanner(file)
		for lines.Buffer(make([]byte, 64<<10), 1<<20); err == nil && lines.Scan(); {
			err = take(lines.Bytes())
		}
		return func() (map[string]int64, error) { return answer(), nil }, errors.Join(err, lines.Err())
	})
}

func (j fileJob) byGale(name string) *contestant {
	return j.timed(name, func(b *bench, t *trial, path string) (func() (map[string]int64, error), error) {
		topology := fmt.Sprintf("spouts: [{id: lines, type: file, with: {paths: %q}}]\nbolts: [%s]\nstreams: [%s]\n", path, j.bolts, j.streams)
		if err := b.runTopology(t, "job.yaml", topology); err != nil {
			return nil, err
		}
		return func() (map[string]int64, error) { return j.stored(t) }, nil
	})
}

func (j fileJob) stored(t *trial) (map[string]int64, error) {
	db, err := sql.Open("sqlite", filepath.Join(t.folder, "out.db"))
	if err != nil {
		return nil, err
	}
	defer db.Close()
	rows, err := db.QueryContext(t.ctx, j.query)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	answer := map[string]int64{}
	for rows.Next() {
		var name string
		var n int64
		if err := rows.Scan(&name, &n); err != nil {
			return nil, err
		}
		answer[name] += n
	}
	return answer, rows.Err()
}
