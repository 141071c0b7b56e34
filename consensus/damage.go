package consensus

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"time"

	"github.com/hashicorp/raft"
	"go.etcd.io/bbolt"
)

// damaged suggests no way to repair the file: a node that kept its id and forgot a vote or an entry could undo a commit.
func damaged(path string, cause error) error {
	return fmt.Errorf("%s is damaged (%w): empty the data folder to join as a new node, and `gale remove` this one; "+
		"if it was the only node, `gale restore` a backup", path, cause)
}

// Bolt has no checksums, so each entry is stored with one. It takes the place of the extensions, which gale does not use.
func checksum(entry *raft.Log) []byte {
	head, _ := binary.Append(nil, binary.BigEndian, []uint64{entry.Index, entry.Term, uint64(entry.Type)}) // fixed sizes always encode
	return binary.BigEndian.AppendUint32(nil, crc32.Update(crc32.ChecksumIEEE(head), crc32.IEEETable, entry.Data))
}

func (s *storage) StoreLog(entry *raft.Log) error { return s.StoreLogs([]*raft.Log{entry}) }

func (s *storage) StoreLogs(entries []*raft.Log) error {
	summed := make([]*raft.Log, len(entries))
	for i, entry := range entries {
		summed[i] = new(*entry)
		summed[i].Extensions = checksum(entry)
	}
	return s.BoltStore.StoreLogs(summed)
}

func (s *storage) GetLog(index uint64, entry *raft.Log) error {
	if err := s.BoltStore.GetLog(index, entry); err != nil {
		return err
	}
	if entry.Index != index || !bytes.Equal(entry.Extensions, checksum(entry)) {
		return errChecksum
	}
	entry.Extensions = nil
	return nil
}

// checkPages reads the whole of a Bolt file. Bolt trusts its pages, and so panics or faults on a bad one.
func checkPages(path string) (err error) {
	file, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if cause := recover(); cause != nil {
			err = damaged(path, fmt.Errorf("a page cannot be read: %.100s", fmt.Sprint(cause)))
		}
	}()
	if info.Size() == 0 {
		return damaged(path, errors.New("it is empty"))
	}
	db, err := bbolt.Open(path, 0, &bbolt.Options{ReadOnly: true, PreLoadFreelist: true, Timeout: time.Second})
	if errors.As(err, new(*fs.PathError)) {
		return err
	} else if err != nil {
		return damaged(path, err)
	}
	defer db.Close()
	if err := db.View(func(tx *bbolt.Tx) error { return walkPages(tx, file, info.Size()) }); err != nil {
		return damaged(path, err)
	}
	return nil
}

var pageTypes = []string{"meta", "freelist", "branch", "leaf"}

// walkPages ends in Bolt's own check. That has a goroutine of its own, where a panic would end the process, so all that would cause one is met first.
func walkPages(tx *bbolt.Tx, file *os.File, size int64) error {
	if tx.Size() > size {
		return fmt.Errorf("it has %d of its %d bytes", size, tx.Size())
	}
	pageSize := tx.DB().Info().PageSize
	for id, pages := 0, int(tx.Size())/pageSize; id < pages; id++ {
		page, err := tx.Page(id)
		if err != nil {
			return err
		}
		if page.Type == "free" {
			continue
		}
		var own [8]byte // a page begins with its id
		if _, err := file.ReadAt(own[:], int64(id*pageSize)); err != nil {
			return err
		}
		if id += page.OverflowCount; id >= pages || binary.NativeEndian.Uint64(own[:]) != uint64(page.ID) || !slices.Contains(pageTypes, page.Type) {
			return fmt.Errorf("page %d has a bad header", page.ID)
		}
	}
	err := tx.ForEach(func(name []byte, bucket *bbolt.Bucket) error {
		if string(name) != "logs" && string(name) != "conf" {
			return fmt.Errorf("it has a bucket %.20q", name)
		}
		return bucket.ForEach(func(key, _ []byte) error {
			found, _ := bucket.Cursor().Seek(key)
			if !bytes.Equal(found, key) {
				return errors.New("its keys are out of order")
			} else if string(name) == "conf" && !slices.Contains(voteKeys, string(key)) {
				return fmt.Errorf("it has a key %.20q", key)
			}
			return nil
		})
	})
	if err != nil {
		return err
	}
	for fault := range tx.Check() {
		err = fault
	}
	return err
}

// checkSnapshots returns the index of the latest. Raft itself passes over one that it cannot read, and then lacks entries.
func (s *storage) checkSnapshots(dir string) (latest uint64, err error) {
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		if !entry.IsDir() || strings.HasSuffix(entry.Name(), ".tmp") {
			continue
		}
		meta, content, err := s.snapshots.Open(entry.Name())
		if err != nil {
			return 0, damaged(filepath.Join(dir, entry.Name()), err)
		}
		size, err := io.Copy(io.Discard, content)
		servers := meta.Configuration.Servers
		if content.Close(); err != nil || size != meta.Size || meta.Version != raft.SnapshotVersionMax ||
			meta.ID != entry.Name() || !strings.HasPrefix(meta.ID, fmt.Sprintf("%d-%d-", meta.Term, meta.Index)) ||
			len(servers) == 0 || slices.ContainsFunc(servers, func(s raft.Server) bool { return string(s.ID) != string(s.Address) }) {
			return 0, damaged(filepath.Join(dir, entry.Name()), errors.New("it is not as its meta.json says"))
		}
		latest = max(latest, meta.Index)
	}
	return latest, err
}

// checkEntries requires each entry to be sound, and none to be missing after the snapshot.
func (s *storage) checkEntries(snapshot uint64) error {
	first, _ := s.FirstIndex() // these fail only when the store is closed
	last, _ := s.LastIndex()
	for index := max(1, min(first, snapshot+1)); index <= last; index++ {
		if err := s.GetLog(index, new(raft.Log)); err != nil && (index > snapshot || !errors.Is(err, raft.ErrLogNotFound)) {
			return damaged(s.path, fmt.Errorf("entry %d: %w", index, err))
		}
	}
	return nil
}
