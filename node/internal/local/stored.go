package local

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/gale/gale/consensus/durable"
	"github.com/gale/gale/exec/rejects"
	"github.com/gale/gale/node/internal/datadir"
)

// IsDataDir reports whether a folder is the data folder of a run.
func IsDataDir(dir string) bool {
	_, err := os.Stat(filepath.Join(dir, datadir.RunFile))
	return err == nil
}

// Rejected returns some of the tuples in a data folder.
func Rejected(dir string, selection rejects.Selection) ([]rejects.Record, error) {
	stored, err := readRejected(dir)
	if err != nil {
		return nil, err
	}
	return selection.Of(stored)
}

// Discard deletes some of the tuples in a data folder that no run is using, and returns how many.
func Discard(dir string, selection rejects.Selection) (int, error) {
	lock, err := datadir.Run.Lock(dir)
	if err != nil {
		return 0, err
	}
	defer lock.Close()
	selected, err := Rejected(dir, selection)
	if err != nil || len(selected) == 0 {
		return 0, err
	}
	if err := removeRejected(dir, selected); err != nil {
		return 0, fmt.Errorf("discard rejected tuples: %w", err)
	}
	return len(selected), nil
}

// readRejected returns each record of a data folder once. It passes over lines that a crash has cut short.
func readRejected(dir string) (tuples []rejects.Record, _ error) {
	file, err := os.ReadFile(filepath.Join(dir, rejectedName))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("read the rejected tuples: %w", err)
	}
	seen := map[string]bool{}
	for line := range bytes.Lines(file) {
		if record, ok := recordOf(line); ok && !seen[record.ID] {
			tuples, seen[record.ID] = append(tuples, record), true
		}
	}
	return tuples, nil
}

func recordOf(line []byte) (record rejects.Record, ok bool) {
	ok = json.Unmarshal(line, &record) == nil
	return record, ok && record.ID != ""
}

// removeRejected rewrites the file without some tuples, in one atomic step. All other lines stay as they are.
func removeRejected(dir string, tuples []rejects.Record) error {
	path, ids := filepath.Join(dir, rejectedName), rejects.IDsOf(tuples)
	file, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	return durable.WriteFile(path, bytes.Join(slices.DeleteFunc(slices.Collect(bytes.Lines(file)), func(line []byte) bool {
		record, ok := recordOf(line)
		return ok && ids[record.ID]
	}), nil))
}
