package store

import (
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/cockroachdb/pebble/v2"
	"github.com/google/renameio/v2"
)

// ErrDamaged marks a folder that has a bad file. Once that is known, every call fails.
var ErrDamaged = errors.New("is damaged")

func (d *DB) condemn(cause error) error {
	d.damage.CompareAndSwap(nil, new(fmt.Errorf("%s %w (%.200q)", d.dir, ErrDamaged, cause.Error())))
	return d.Damage()
}

// Damage returns nil until a bad file has been met.
func (d *DB) Damage() error {
	if damage := d.damage.Load(); damage != nil {
		return *damage
	}
	return nil
}

// blame takes a failure to open for damage, unless the system refused something, as it does when the disk is full.
func (d *DB) blame(err error) error {
	if errno, ok := errors.AsType[syscall.Errno](err); ok && errno != syscall.ENOENT {
		return err
	}
	return d.condemn(err)
}

// Scrub reads all that is kept until told to stop, so that damage is found while another copy is still whole.
func (d *DB) Scrub(stop <-chan struct{}) error {
	if _, err := os.Stat(d.dir); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	const stride = 4096 // keys for each iterator, which keeps old tables on the disk while it is open
	for from, more := []byte(nil), true; more; {
		select {
		case <-stop:
			return nil
		default:
		}
		more = false
		err := d.use(func(db *pebble.DB) error {
			seen := 0
			return scan(db, slices.Clone(from), nil, func(key, _ []byte) error {
				if seen++; seen > stride {
					from, more = slices.Clone(key), true
					return errEnough
				}
				return nil
			})
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// Pebble takes a bad end of its manifest for a torn write, and opens without the tables that were listed there. Later
// changes would then lie over a gap. So the seal says how much of the manifest was whole after the last flush.
const (
	manifestPrefix = "MANIFEST-"
	sealFile       = "SEAL"
	sealFormat     = "%s %d %x\n"
)

func (d *DB) seal() error {
	if !d.write.Sync {
		return nil
	}
	entries, err := os.ReadDir(d.dir)
	if err != nil {
		return err
	}
	var seal []byte
	for _, entry := range entries {
		name := entry.Name()
		if !strings.HasPrefix(name, manifestPrefix) {
			continue
		}
		content, err := readDurably(filepath.Join(d.dir, name))
		if errors.Is(err, fs.ErrNotExist) { // it has just been replaced
			continue
		} else if err != nil {
			return err
		}
		seal = fmt.Appendf(seal, sealFormat, name, len(content), crc32.ChecksumIEEE(content))
	}
	return renameio.WriteFile(filepath.Join(d.dir, sealFile), seal, 0o600, renameio.WithTempDir(d.dir))
}

// readDurably returns only what a loss of power cannot take back.
func readDurably(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	content, err := io.ReadAll(file)
	return content, errors.Join(err, file.Sync())
}

// checkSeal passes over a manifest that is gone, since Pebble replaces them and misses the one that it needs by itself.
func (d *DB) checkSeal() error {
	seal, err := os.ReadFile(filepath.Join(d.dir, sealFile))
	if err != nil && !errors.Is(err, fs.ErrNotExist) { // there is none before the first opening
		return err
	}
	for line := range strings.Lines(string(seal)) {
		var name string
		var size, sum uint32
		if _, err := fmt.Sscanf(line, sealFormat, &name, &size, &sum); err != nil {
			continue
		}
		switch content, err := os.ReadFile(filepath.Join(d.dir, name)); {
		case errors.Is(err, fs.ErrNotExist):
		case err != nil:
			return err
		case len(content) < int(size) || crc32.ChecksumIEEE(content[:size]) != sum:
			return d.condemn(fmt.Errorf("%s is not as it was written", name))
		}
	}
	return nil
}
