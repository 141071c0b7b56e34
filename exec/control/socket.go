package control

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
)

// maxSocketPath is a little under what a socket address holds on Linux and macOS.
const maxSocketPath = 100

// Listen opens the node's socket in place of any stale one. Only the folder's mode guards it,
// so the folder must be private. Closing the listener leaves the file.
func Listen(path string) (net.Listener, error) {
	if err := os.Remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	return atSocket(path, func(address string) (net.Listener, error) {
		listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: address, Net: "unix"})
		if err != nil {
			return nil, fmt.Errorf("listen on %s: %w", path, err)
		}
		listener.SetUnlinkOnClose(false)
		return listener, nil
	})
}

func dialSocket(ctx context.Context, path string) (net.Conn, error) {
	return atSocket(path, func(address string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "unix", address)
	})
}

// atSocket gives use an address for path that fits, by way of an open folder when the path is too long.
func atSocket[T any](path string, use func(address string) (T, error)) (T, error) {
	if len(path) <= maxSocketPath {
		return use(path)
	}
	dir, err := os.Open(filepath.Dir(path))
	if err != nil {
		var none T
		return none, err
	}
	defer dir.Close()
	return use(fmt.Sprintf("/proc/self/fd/%d/%s", dir.Fd(), filepath.Base(path)))
}
