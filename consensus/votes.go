package consensus

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"

	raftboltdb "github.com/hashicorp/raft-boltdb/v2"
)

// Raft's term and vote are each stored with a checksum after the value. A node that misread either could vote twice in one term.
const termKey = "CurrentTerm"

// voteKeys has the term last, so that a migration is known to be over once that has its checksum.
var voteKeys = []string{"LastVoteCand", "LastVoteTerm", termKey}

var errChecksum = errors.New("it fails its checksum")

func withChecksum(key, value []byte) []byte {
	return binary.BigEndian.AppendUint32(bytes.Clone(value), crc32.Update(crc32.ChecksumIEEE(key), crc32.IEEETable, value))
}

func (s *storage) Set(key, value []byte) error { return s.BoltStore.Set(key, withChecksum(key, value)) }

func (s *storage) Get(key []byte) ([]byte, error) {
	stored, err := s.BoltStore.Get(key)
	if err != nil {
		return nil, err
	}
	value := stored[:max(len(stored)-crc32.Size, 0)]
	if !bytes.Equal(stored, withChecksum(key, value)) {
		return nil, errChecksum
	}
	return value, nil
}

func (s *storage) SetUint64(key []byte, n uint64) error {
	return s.Set(key, binary.BigEndian.AppendUint64(nil, n))
}

func (s *storage) GetUint64(key []byte) (n uint64, _ error) {
	value, err := s.Get(key)
	if err == nil {
		_, err = binary.Decode(value, binary.BigEndian, &n)
	}
	return n, err
}

// checkVotes adds the checksums that format 1 lacked. That is known by a term of just its own eight bytes.
func (s *storage) checkVotes() error {
	term, _ := s.BoltStore.Get([]byte(termKey)) // a new node has none
	for _, key := range voteKeys {
		_, err := s.Get([]byte(key))
		if errors.Is(err, errChecksum) && len(term) == 8 {
			value, _ := s.BoltStore.Get([]byte(key)) // it has just been read
			if err := s.Set([]byte(key), value); err != nil {
				return err
			}
		} else if err != nil && !errors.Is(err, raftboltdb.ErrKeyNotFound) {
			return damaged(s.path, fmt.Errorf("%s: %w", key, err))
		}
	}
	return nil
}
