package file

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/google/renameio/v2"

	"github.com/gale/gale/exec/connector/internal/fsync"
)

const marksFormat = 1

// marks is the hidden file beside a sink's, which says what has been written. The lock on the sink's file guards it.
//
// A write is noted before it begins and after it has been synced. So whoever finds one under way finds
// what a crash left, and notes how many of its lines are in the file. They stay, and its owner adds the rest.
type marks struct {
	Format int `json:"format"`
	// Writers is by topology, component and part.
	Writers map[string]mark `json:"writers"`
}

// mark is the last transaction of one writer.
type mark struct {
	Run    string `json:"run"`
	Number uint64 `json:"number"`
	// Written counts its bytes that are in the file for certain.
	Written int64 `json:"written"`
	// UnderWay is the write of the rest.
	UnderWay *extent `json:"under_way,omitempty"`
}

type extent struct {
	Inode  uint64 `json:"inode,string"`
	Offset int64  `json:"offset"`
	Length int64  `json:"length"`
}

func marksPath(path string) string {
	return filepath.Join(filepath.Dir(path), "."+filepath.Base(path)+".gale")
}

func readMarks(path string) (m marks, err error) {
	m = marks{Format: marksFormat, Writers: map[string]mark{}}
	encoded, err := os.ReadFile(marksPath(path))
	if errors.Is(err, fs.ErrNotExist) {
		return m, nil
	} else if err != nil {
		return m, err
	}
	if err := json.Unmarshal(encoded, &m); err != nil || m.Format != marksFormat {
		return m, fmt.Errorf("%s is damaged, or is from a newer gale; without it, the last lines may be written again", marksPath(path))
	}
	return m, nil
}

func (m marks) save(path string) error {
	encoded, _ := json.Marshal(m) // plain data cannot fail
	if err := renameio.WriteFile(marksPath(path), encoded, 0o644, renameio.WithTempDir(filepath.Dir(path))); err != nil {
		return err
	}
	return fsync.Folder(filepath.Dir(path))
}

// settle deals with a write that a crash cut short: its whole lines count as written, and half a line is removed.
func (m marks) settle(f *os.File, info os.FileInfo) (changed bool, err error) {
	for writer, last := range m.Writers {
		cut := last.UnderWay
		if cut == nil {
			continue
		}
		if cut.Inode == inodeOf(info) && info.Size() > cut.Offset {
			found, err := io.ReadAll(io.NewSectionReader(f, cut.Offset, cut.Length))
			if err != nil {
				return false, err
			}
			atEnd := cut.Offset+int64(len(found)) == info.Size()
			found, _, _ = bytes.Cut(found, []byte{0}) // a loss of power can leave holes, and JSON has no NUL
			whole := int64(bytes.LastIndexByte(found, '\n') + 1)
			if last.Written += whole; atEnd && whole < cut.Length {
				if err := f.Truncate(cut.Offset + whole); err != nil {
					return false, err
				}
			}
		}
		last.UnderWay, changed = nil, true
		m.Writers[writer] = last
	}
	if changed {
		err = f.Sync()
	}
	return changed, err
}
