// Package backup is the file that holds a cluster: a gzipped tar of its state, managed state, rejected tuples and code.
package backup

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/gale/gale/consensus/fsm"
	"github.com/gale/gale/exec/rejects"
)

// The archive's members. The state carries the format's version.
const (
	stateFile    = "state.json"
	rejectedFile = "rejected.json"
	shardsDir    = "shards/"
	codeDir      = "code/"
)

// Contents is all that a backup holds, apart from code.
type Contents struct {
	State *fsm.State
	// Rejected is keyed by topology name.
	Rejected map[string][]rejects.Record
	// Shards is a folder with a file STORE/SHARD for each shard that a ledger names.
	Shards string
}

// Write writes a backup. Code holds the path of each blob, by hash.
func Write(w io.Writer, contents Contents, code map[string]string) error {
	var state bytes.Buffer
	rejected, err := json.Marshal(contents.Rejected)
	if err := errors.Join(err, contents.State.WriteSnapshot(&state)); err != nil {
		return err
	}
	zipped, _ := gzip.NewWriterLevel(w, gzip.BestSpeed) // it runs in a daemon, beside Raft; only a wrong level fails
	archive := tar.NewWriter(zipped)
	errs := []error{add(archive, stateFile, int64(state.Len()), &state), add(archive, rejectedFile, int64(len(rejected)), bytes.NewReader(rejected))}
	for _, hash := range slices.Sorted(maps.Keys(code)) {
		errs = append(errs, addFile(archive, codeDir+hash, code[hash]))
	}
	for _, kept := range contents.State.Kept {
		for shard := range kept.Ledger.Shards {
			name := path.Join(kept.Store, strconv.Itoa(shard))
			errs = append(errs, addFile(archive, shardsDir+name, filepath.Join(contents.Shards, name)))
		}
	}
	if err := errors.Join(errs...); err != nil {
		return err // with no trailer, so that it cannot be restored
	}
	return errors.Join(archive.Close(), zipped.Close())
}

func add(archive *tar.Writer, name string, size int64, content io.Reader) error {
	if err := archive.WriteHeader(&tar.Header{Name: name, Size: size, Mode: 0o600}); err != nil {
		return err
	}
	_, err := io.Copy(archive, content)
	return err
}

func addFile(archive *tar.Writer, name, path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	return add(archive, name, info.Size(), file)
}

// Read passes a backup's code to store and its managed state to the folder shards, and returns the rest only if the whole file is sound.
func Read(r io.Reader, store func(hash string, content io.Reader) error, shards string) (contents Contents, err error) {
	contents.Shards = shards
	zipped, err := gzip.NewReader(r)
	if err != nil {
		return contents, err
	}
	archive := tar.NewReader(zipped)
	for err == nil {
		var header *tar.Header
		if header, err = archive.Next(); errors.Is(err, io.EOF) && contents.State != nil {
			_, err = io.CopyN(io.Discard, zipped, 1<<20) // to reach the checksum
			if errors.Is(err, io.EOF) {
				return contents, nil
			}
			return Contents{}, errors.Join(errors.New("its end is damaged"), err)
		}
		switch {
		case err != nil:
		case header.Name == stateFile:
			contents.State, err = fsm.ReadSnapshot(archive)
		case header.Name == rejectedFile:
			err = json.NewDecoder(archive).Decode(&contents.Rejected)
		case path.Dir(header.Name)+"/" == codeDir:
			err = store(path.Base(header.Name), archive)
		case shardName.MatchString(header.Name):
			err = extract(archive, filepath.Join(shards, strings.TrimPrefix(header.Name, shardsDir)))
		default:
			err = fmt.Errorf("it holds %q", header.Name)
		}
	}
	return Contents{}, err
}

var shardName = regexp.MustCompile(`^` + shardsDir + `[0-9a-f]{1,64}/[0-9]{1,3}$`)

func extract(content io.Reader, path string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, content)
	return errors.Join(err, file.Close())
}
