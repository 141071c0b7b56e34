package stormapi

import (
	"errors"
	"fmt"
	"os"
	"sync"
)

// maxJar bounds an upload, in bytes, as a topology's folder is bounded.
const maxJar = 256 << 20

// uploads holds the jars that clients have begun, by the location that they were told. Any goroutine may use it.
type uploads struct {
	mu    sync.Mutex
	sizes map[string]int
}

func (u *uploads) begin() (location string, _ error) {
	file, err := os.CreateTemp("", "gale-upload-*.jar")
	if err != nil {
		return "", err
	}
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.sizes == nil {
		u.sizes = map[string]int{}
	}
	u.sizes[file.Name()] = 0
	return file.Name(), file.Close()
}

// add appends a chunk, which may be empty. It refuses a location that begin has not given out.
func (u *uploads) add(location, chunk string) error {
	u.mu.Lock()
	defer u.mu.Unlock()
	size, known := u.sizes[location]
	if !known {
		return fmt.Errorf("no jar has been uploaded to %q", location)
	} else if size+len(chunk) > maxJar {
		return fmt.Errorf("the jar is over the limit of %d MiB", maxJar>>20)
	}
	file, err := os.OpenFile(location, os.O_WRONLY|os.O_APPEND, 0)
	if err != nil {
		return err
	}
	u.sizes[location] += len(chunk)
	_, err = file.WriteString(chunk)
	return errors.Join(err, file.Close())
}

func (u *uploads) remove(location string) {
	u.mu.Lock()
	defer u.mu.Unlock()
	delete(u.sizes, location)
	_ = os.Remove(location) // it is only a temporary file
}

func (u *uploads) removeAll() (err error) {
	u.mu.Lock()
	defer u.mu.Unlock()
	for location := range u.sizes {
		err = errors.Join(err, os.Remove(location))
	}
	clear(u.sizes)
	return err
}
