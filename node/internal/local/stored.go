package local

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/google/renameio/v2"

	"github.com/gale/gale/consensus/durable"
	"github.com/gale/gale/exec/rejects"
	"github.com/gale/gale/node/internal/datadir"
)

// IsDataDir reports whether a folder is the data folder of a run.
func IsDataDir(dir string) bool {
	_, err := os.Stat(filepath.Join(dir, datadir.RunFile))
	return err == nil
}

// Rejected visits some of the tuples in a data folder, and holds only one at a time.
func Rejected(dir string, selection rejects.Selection, visit func(rejects.Record)) error {
	selected, err := selectRejected(dir, selection)
	if err != nil {
		return err
	}
	return eachRejected(dir, func(t rejects.Record) {
		if selected[t.ID] {
			visit(t)
		}
	})
}

// Discard deletes some of the tuples in a data folder that no run is using, and returns how many.
func Discard(dir string, selection rejects.Selection) (int, error) {
	lock, err := datadir.Run.Lock(dir)
	if err != nil {
		return 0, err
	}
	defer lock.Close()
	selected, err := selectRejected(dir, selection)
	if err != nil || len(selected) == 0 {
		return 0, err
	}
	if err := removeRejected(dir, selected); err != nil {
		return 0, fmt.Errorf("discard rejected tuples: %w", err)
	}
	return len(selected), nil
}

// Summaries lists some of the tuples in a data folder, oldest first.
func Summaries(dir string, selection rejects.Selection) ([]rejects.Summary, error) {
	var stored []rejects.Summary
	finds, found := selection.Searcher(), map[string]bool{}
	if err := eachRejected(dir, func(t rejects.Record) { stored, found[t.ID] = append(stored, t.Summary()), finds(t) }); err != nil {
		return nil, err
	}
	selected, err := selection.Among(stored)
	slices.SortStableFunc(selected, func(a, b rejects.Summary) int { return a.Time.Compare(b.Time) })
	return slices.DeleteFunc(selected, func(t rejects.Summary) bool { return !found[t.ID] }), err
}

// selectRejected returns the set of the ids that a selection picks.
func selectRejected(dir string, selection rejects.Selection) (map[string]bool, error) {
	selected, err := Summaries(dir, selection)
	ids := map[string]bool{}
	for _, t := range selected {
		ids[t.ID] = true
	}
	return ids, err
}

// readForResend returns the selected records of a data folder as workers need them, and the ids of all.
func readForResend(dir string, selection rejects.Selection) (selected []rejects.Record, stored map[string]bool, _ error) {
	picked, err := selectRejected(dir, selection)
	if err != nil {
		return nil, nil, err
	}
	stored = map[string]bool{}
	err = eachRejected(dir, func(t rejects.Record) {
		stored[t.ID], t.Tuple = true, nil
		if picked[t.ID] {
			selected = append(selected, t)
		}
	})
	return selected, stored, err
}

// eachRejected visits each record of a data folder once. It passes over lines that a crash has cut short.
func eachRejected(dir string, visit func(rejects.Record)) error {
	seen := map[string]bool{}
	err := eachLine(filepath.Join(dir, rejectedName), func(line []byte) {
		if record, ok := recordOf(line); ok && !seen[record.ID] {
			seen[record.ID] = true
			visit(record)
		}
	})
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("read the rejected tuples: %w", err)
	}
	return nil
}

func eachLine(path string, visit func(line []byte)) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	for lines := bufio.NewReaderSize(file, 64<<10); ; {
		line, err := lines.ReadBytes('\n')
		if err != nil && !errors.Is(err, io.EOF) {
			return err
		} else if len(line) == 0 {
			return nil
		}
		visit(line)
	}
}

func recordOf(line []byte) (record rejects.Record, ok bool) {
	ok = json.Unmarshal(line, &record) == nil
	return record, ok && record.ID != ""
}

// removeRejected rewrites the file without some tuples, in one atomic step. All other lines stay as they are.
func removeRejected(dir string, ids map[string]bool) error {
	path := filepath.Join(dir, rejectedName)
	next, err := renameio.NewPendingFile(path, renameio.WithTempDir(dir), renameio.WithPermissions(0o600), renameio.WithExistingPermissions())
	if err != nil {
		return err
	}
	defer next.Cleanup() //nolint:errcheck // it matters only after another error
	kept := bufio.NewWriter(next)
	err = eachLine(path, func(line []byte) {
		if record, ok := recordOf(line); !ok || !ids[record.ID] {
			_, _ = kept.Write(line) // Flush returns the error
		}
	})
	if err := errors.Join(err, kept.Flush()); err != nil {
		return err
	}
	if err := next.CloseAtomicallyReplace(); err != nil {
		return err
	}
	return durable.Sync(dir)
}
