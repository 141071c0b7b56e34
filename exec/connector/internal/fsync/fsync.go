// Package fsync makes what the connectors write to a disk survive a loss of power.
package fsync

import (
	"errors"
	"os"
)

// Folder makes a new file's name as durable as its contents.
func Folder(dir string) error {
	f, err := os.Open(dir)
	if err != nil {
		return err
	}
	return errors.Join(f.Sync(), f.Close())
}
