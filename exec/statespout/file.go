package statespout

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/gale/gale/exec/connector/parse"
	"github.com/gale/gale/exec/topology"
)

const (
	maxFile    = 256 << 20
	lookPeriod = 200 * time.Millisecond
)

// AddFile adds a state spout that follows a CSV file with a header, or a file of JSON objects.
func AddFile(t *topology.Topology, id, path string, columns Columns) *Rows {
	return topology.AddStateSpout(t, id, 1, func() *file { return &file{path: path, columns: columns.all()} }).
		Outputs(columns.all()...).Reads(path).Stateless()
}

type file struct {
	path    string
	columns []string
	listed  os.FileInfo
}

// Open makes the path absolute, so that messages say where it leads on this node.
func (f *file) Open(*topology.Task) (err error) {
	f.path, err = filepath.Abs(f.path)
	return err
}

func unchanged(a, b os.FileInfo) bool {
	return a != nil && b != nil && os.SameFile(a, b) && a.Size() == b.Size() && a.ModTime().Equal(b.ModTime())
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
	return ctx.Err()
}

// readAtRest waits until the file has stood still for a while, so that half a save is not taken for the whole.
func (f *file) readAtRest(ctx context.Context) (content []byte, err error) {
	for {
		if f.listed, err = os.Stat(f.path); err != nil {
			return nil, topology.Unavailable(err)
		} else if f.listed.Size() > maxFile || !f.listed.Mode().IsRegular() {
			return nil, fmt.Errorf("%s must be a plain file of at most %d MiB", f.path, maxFile>>20)
		}
		if content, err = os.ReadFile(f.path); err == nil {
			err = sleep(ctx, lookPeriod)
		}
		if after, _ := os.Stat(f.path); err != nil || unchanged(f.listed, after) {
			return content, err
		}
	}
}

func (f *file) List(ctx context.Context, out *topology.StateOut[topology.Tuple]) error {
	content, err := f.readAtRest(ctx)
	if err != nil {
		return err
	} else if err := parse.Document(content, f.columns, adder(f.columns[0], out.AddValues)); err != nil {
		return fmt.Errorf("%s: %w", f.path, err)
	}
	return nil
}

func (f *file) Poll(ctx context.Context, _ *topology.StateOut[topology.Tuple]) error {
	for sleep(ctx, lookPeriod) == nil {
		if now, _ := os.Stat(f.path); !unchanged(f.listed, now) {
			break
		}
	}
	return topology.ErrRelist
}
