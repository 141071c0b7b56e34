// Package s3 lets the sink and the spouts of package lake take s3:// paths.
package s3

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strings"
	"sync"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/gale/gale/exec/connector/lake"
	"github.com/gale/gale/transport/bucket"
)

// Config overrules what the environment and AWS's shared files say. It may be empty.
type Config = bucket.Config

// Store returns the store of all the buckets that a config reaches. It reads the environment when it is first used.
func Store(config Config) lake.Store {
	return &store{client: sync.OnceValues(func() (*bucket.Client, error) { return bucket.New(config) })}
}

// store stages a file as a multipart upload, which can be completed only once.
type store struct {
	client func() (*bucket.Client, error)
}

func (*store) Check(path string) error {
	_, _, err := bucket.Split(path)
	return err
}

func (s *store) Stage(ctx context.Context, folder, name string, write func(io.Writer) error) (lake.Staged, error) {
	c, err := s.client()
	if err != nil {
		return lake.Staged{}, err
	}
	upload, err := c.Upload(ctx, folder+name, write)
	return lake.Staged{Name: name, Ticket: upload.ID, Parts: upload.Parts}, err
}

func (s *store) Publish(ctx context.Context, folder string, file lake.Staged) error {
	c, err := s.client()
	if err != nil {
		return err
	}
	if err = c.Complete(ctx, bucket.Upload{URL: folder + file.Name, ID: file.Ticket, Parts: file.Parts}); !errors.Is(err, bucket.ErrNoUpload) {
		return err
	}
	if _, err = c.Stat(ctx, folder+file.Name); errors.Is(err, fs.ErrNotExist) {
		return lake.ErrGone
	}
	return err
}

func (s *store) Discard(ctx context.Context, folder string, matches func(lake.Staged) bool) error {
	c, err := s.client()
	if err != nil {
		return err
	}
	return c.AbortUploads(ctx, folder, func(upload bucket.Upload) bool {
		return matches(lake.Staged{Name: strings.TrimPrefix(upload.URL, folder), Ticket: upload.ID})
	})
}

func (s *store) Load(ctx context.Context, path string) (data []byte, version string, _ error) {
	c, err := s.client()
	if err != nil {
		return nil, "", err
	}
	if data, version, err = c.Get(ctx, path); errors.Is(err, fs.ErrNotExist) {
		return nil, "", nil
	}
	return data, version, err
}

func (s *store) Save(ctx context.Context, path string, data []byte, version string) (string, error) {
	c, err := s.client()
	if err != nil {
		return "", err
	}
	if version, err = c.Replace(ctx, path, data, version); errors.Is(err, bucket.ErrChanged) {
		err = lake.ErrChanged
	}
	return version, err
}

const wildcards = `*?[{\`

// Matches reports whether a spout would read an object. A pattern is the object's own URL, a folder above it, or a glob.
func Matches(pattern, url string) bool {
	glob := pattern
	if strings.HasSuffix(pattern, "/") || !strings.ContainsAny(pattern, wildcards) {
		glob = strings.TrimSuffix(pattern, "/") + "/**"
	}
	return url == pattern || doublestar.MatchUnvalidated(glob, url) && !lake.Hidden(glob, url)
}

func (s *store) List(ctx context.Context, pattern string, each func(lake.File) error) error {
	c, err := s.client()
	if err != nil {
		return err
	}
	prefix := pattern
	if wildcard := strings.IndexAny(pattern, wildcards); wildcard >= 0 {
		prefix = pattern[:wildcard]
	}
	return c.List(ctx, prefix, func(o bucket.Object) error {
		if !Matches(pattern, o.URL) {
			return nil
		}
		return each(lake.File{Path: o.URL, ID: o.URL, Version: o.ETag, Size: o.Size, Modified: o.Modified})
	})
}

func (s *store) Open(ctx context.Context, file lake.File) (lake.Reader, error) {
	c, err := s.client()
	if err != nil {
		return nil, err
	}
	return reader{c.Reader(ctx, bucket.Object{URL: file.Path, ETag: file.Version, Size: file.Size})}, nil
}

type reader struct{ ranges io.ReaderAt }

func (r reader) ReadAt(buf []byte, offset int64) (int, error) {
	n, err := r.ranges.ReadAt(buf, offset)
	if errors.Is(err, bucket.ErrChanged) || errors.Is(err, fs.ErrNotExist) {
		err = fmt.Errorf("%w: %w", lake.ErrChanged, err)
	}
	return n, err
}

func (reader) Close() error { return nil }
