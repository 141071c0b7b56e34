package bucket

import (
	"context"
	"errors"
	"io"
	"strings"
	"time"

	"github.com/minio/minio-go/v7"
)

// Object is one version of an object.
type Object struct {
	URL, ETag string
	Size      int64
	Modified  time.Time
}

// Stat returns an object as it is now.
func (c *Client) Stat(ctx context.Context, location string) (Object, error) {
	bucket, key, err := Split(location)
	if err != nil {
		return Object{}, err
	}
	info, err := c.core.StatObject(ctx, bucket, key, minio.StatObjectOptions{})
	return Object{URL: location, ETag: info.ETag, Size: info.Size, Modified: info.LastModified}, c.explain("read", location, err)
}

// List calls each for the objects whose URLs have a prefix. A page that is cut short is asked for again.
func (c *Client) List(ctx context.Context, prefix string, each func(Object) error) error {
	bucket, key, err := Split(prefix)
	if err != nil {
		return err
	}
	options := minio.ListObjectsOptions{Prefix: key, Recursive: true, FetchOwner: new(false)}
	for failures := 1; ; failures++ {
		err = nil
		for info := range c.core.ListObjectsIter(ctx, bucket, options) {
			if err = info.Err; err != nil {
				break
			}
			if options.StartAfter, failures = info.Key, 1; strings.HasSuffix(info.Key, "/") {
				continue // it stands for a folder
			}
			if err := each(Object{URL: Scheme + bucket + "/" + info.Key, ETag: info.ETag, Size: info.Size, Modified: info.LastModified}); err != nil {
				return err
			}
		}
		if ctx.Err() != nil { // the library ends the list in silence
			return ctx.Err()
		} else if err == nil || failures == tries || minio.ToErrorResponse(err).Code != "" {
			return c.explain("list", prefix, err)
		}
	}
}

// Reader returns a reader of one version of an object. Each read is a request for that range, which goes on where it is cut.
// A read gives ErrChanged or fs.ErrNotExist once the version is gone.
func (c *Client) Reader(ctx context.Context, object Object) io.ReaderAt {
	return reader{c, ctx, object}
}

type reader struct {
	*Client
	ctx    context.Context
	object Object
}

func (r reader) ReadAt(buf []byte, offset int64) (n int, _ error) {
	wanted := int(max(min(int64(len(buf)), r.object.Size-offset), 0))
	for failures := 0; n < wanted; {
		got, answered, err := r.readRange(buf[n:wanted], offset+int64(n))
		if n, failures = n+got, failures+1; got > 0 {
			failures = 0
		}
		if err != nil && (!answered || failures == tries) {
			return n, r.explain("read", r.object.URL, err)
		}
	}
	if n < len(buf) {
		return n, io.EOF
	}
	return n, nil
}

func (r reader) readRange(buf []byte, offset int64) (n int, answered bool, _ error) {
	bucket, key, err := Split(r.object.URL)
	var options minio.GetObjectOptions
	if err = errors.Join(err, options.SetMatchETag(r.object.ETag), options.SetRange(offset, offset+int64(len(buf))-1)); err != nil {
		return 0, false, err
	}
	body, info, header, err := r.core.GetObject(r.ctx, bucket, key, options)
	if err != nil {
		return 0, false, err
	}
	defer body.Close()
	if info.ETag != r.object.ETag { // not every store heeds the condition
		return 0, false, minio.ErrorResponse{Code: minio.PreconditionFailed, Message: ErrChanged.Error()}
	} else if offset > 0 && header.Get("Content-Range") == "" {
		return 0, false, errors.New("the store does not serve ranges")
	}
	n, err = io.ReadFull(body, buf)
	return n, true, err
}

// Get returns a small object with its ETag.
func (c *Client) Get(ctx context.Context, location string) (data []byte, etag string, _ error) {
	bucket, key, err := Split(location)
	if err != nil {
		return nil, "", err
	}
	for failures := 1; ; failures++ {
		body, info, _, err := c.core.GetObject(ctx, bucket, key, minio.GetObjectOptions{})
		if err != nil {
			return nil, "", c.explain("read", location, err)
		}
		data, err = io.ReadAll(body)
		if _ = body.Close(); err == nil || failures == tries {
			return data, info.ETag, c.explain("read", location, err)
		}
	}
}
