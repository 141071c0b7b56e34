package consensus

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"
)

const storedEntries = 60

func dataAt(index uint64) []byte { return bytes.Repeat(fmt.Append(nil, index, " "), 100) }

// storedFolder has a snapshot, and the entries after it.
func storedFolder(c *testCluster) string {
	dir := c.t.TempDir()
	s, err := openStorage(dir, hclog.NewNullLogger())
	c.check(err)
	var entries []*raft.Log
	for index := uint64(11); index <= storedEntries; index++ {
		entries = append(entries, &raft.Log{Index: index, Term: 1, Data: dataAt(index)})
	}
	_, unused := raft.NewInmemTransport("a")
	sink, err := s.snapshots.Create(raft.SnapshotVersionMax, 10, 1, soleVoter("a"), 1, unused)
	c.check(err)
	_, err = sink.Write(dataAt(10))
	// Bolt takes a bad root page for a torn write, and goes back by one, so the last write is no entry.
	c.check(errors.Join(err, sink.Close(), s.StoreLogs(entries), s.SetUint64([]byte("CurrentTerm"), 1), s.Close()))
	return dir
}

func TestADamagedFileIsNamedOrDoesNoHarm(t *testing.T) {
	c, dice, refusals := &testCluster{t: t}, rand.New(rand.NewPCG(1, 1)), 0
	original := storedFolder(c)
	for trial := range 90 {
		dir := filepath.Join(t.TempDir(), "raft")
		c.check(os.CopyFS(dir, os.DirFS(original)))
		paths, err := filepath.Glob(filepath.Join(dir, []string{"log.db", "log.db", "snapshots/*/*"}[trial%3]))
		c.check(err)
		path := paths[dice.IntN(len(paths))]
		content, err := os.ReadFile(path)
		c.check(err)
		at := dice.IntN(len(bytes.TrimRight(content, "\x00"))) * min(1, trial/3)
		if trial%2 == 0 {
			content = content[:at]
		}
		for i, end := at, min(len(content), at+1<<dice.IntN(13)); i < end; i++ {
			content[i] ^= byte(1 + dice.IntN(255))
		}
		c.check(os.WriteFile(path, content, 0o600))

		s, err := openStorage(dir, hclog.NewNullLogger())
		if err != nil {
			if refusals++; !strings.Contains(err.Error(), path+" is damaged") && !strings.Contains(err.Error(), filepath.Dir(path)+" is damaged") {
				t.Errorf("byte %d of %s: %v", at, path, err)
			}
			continue
		}
		for index := uint64(11); index <= storedEntries; index++ {
			if entry := new(raft.Log); s.GetLog(index, entry) != nil || entry.Term != 1 || !bytes.Equal(entry.Data, dataAt(index)) {
				t.Fatalf("after byte %d of %s, entry %d is %+v", at, path, index, entry)
			}
		}
		c.check(s.Close())
	}
	if refusals < 45 {
		t.Errorf("only %d were refused", refusals)
	}
}

func TestAnEntryWithNoChecksumIsDamaged(t *testing.T) {
	c, dir := &testCluster{t: t}, t.TempDir()
	s, err := openStorage(dir, hclog.NewNullLogger())
	c.check(err)
	c.check(errors.Join(s.BoltStore.StoreLog(&raft.Log{Index: 1, Term: 1, Data: dataAt(1)}), s.Close()))
	if _, err := openStorage(dir, hclog.NewNullLogger()); !strings.Contains(fmt.Sprint(err), "fails its checksum") {
		t.Errorf("got %v", err)
	}
}

func TestAVoteGainsItsChecksumAndIsThenHeldToIt(t *testing.T) {
	c, dir := &testCluster{t: t}, t.TempDir()
	reopened := func(change func(*storage) error) (*storage, error) {
		s, err := openStorage(dir, hclog.NewNullLogger())
		c.check(err)
		c.check(errors.Join(change(s), s.Close()))
		return openStorage(dir, hclog.NewNullLogger())
	}
	vote := []byte("LastVoteCand")
	s, err := reopened(func(s *storage) error {
		return errors.Join(s.BoltStore.SetUint64([]byte(termKey), 7), s.BoltStore.Set(vote, []byte("node-a")))
	})
	c.check(err)
	term, _ := s.GetUint64([]byte(termKey))
	if candidate, _ := s.Get(vote); term != 7 || string(candidate) != "node-a" {
		t.Errorf("it has voted for %q in the term %d", candidate, term)
	}
	c.check(s.Close())
	_, err = reopened(func(s *storage) error {
		return s.BoltStore.Set(vote, bytes.Replace(withChecksum(vote, []byte("node-a")), []byte("-a"), []byte("-b"), 1))
	})
	if !strings.Contains(fmt.Sprint(err), "LastVoteCand: it fails its checksum") {
		t.Errorf("got %v", err)
	}
}
