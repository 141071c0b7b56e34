package main

import (
	"encoding/json"
	"errors"
	"io/fs"
	"os"

	"github.com/gofrs/flock"
	"github.com/google/renameio/v2"

	"github.com/gale/gale/exec/topology"
)

// statement is a committer that counts overdrafts in a file, which it replaces whole, mark and all.
type statement struct {
	path     string
	gathered map[string]int
}

type statementFile struct {
	Run        string
	Number     uint64
	Overdrafts map[string]int
}

func (s *statement) Process(in Overdraft, _ *topology.Out[topology.None]) error {
	if s.gathered == nil {
		s.gathered = map[string]int{}
	}
	s.gathered[in.Account]++
	return nil
}

func (s *statement) Prepare() ([]byte, error) {
	gathered := s.gathered
	if s.gathered = nil; gathered == nil {
		return nil, nil
	}
	return json.Marshal(gathered)
}

func (s *statement) Commit(txn topology.Transaction, prepared []byte) error {
	lock := flock.New(s.path + ".lock") // a worker that was frozen may wake and commit too
	if err := lock.Lock(); err != nil {
		return err
	}
	defer lock.Close()
	stored, err := readStatement(s.path)
	if err != nil || stored.Run == txn.Run && stored.Number >= txn.Number {
		return err
	}
	if stored.Run != txn.Run {
		stored = statementFile{Run: txn.Run, Overdrafts: map[string]int{}}
	}
	var gathered map[string]int
	if err := json.Unmarshal(prepared, &gathered); err != nil {
		return err
	}
	for account, count := range gathered {
		stored.Overdrafts[account] += count
	}
	stored.Number = txn.Number
	encoded, _ := json.Marshal(stored) // plain data always encodes
	return renameio.WriteFile(s.path, encoded, 0o644)
}

func readStatement(path string) (stored statementFile, err error) {
	encoded, err := os.ReadFile(path)
	if err == nil {
		err = json.Unmarshal(encoded, &stored)
	} else if errors.Is(err, fs.ErrNotExist) {
		err = nil
	}
	return stored, err
}
