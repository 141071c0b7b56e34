package bucket

import (
	"bytes"
	"context"
	"crypto/md5"
	"encoding/base64"
	"errors"
	"io"
	"io/fs"
	"time"

	"github.com/minio/minio-go/v7"
)

// An upload's parts have partSize, which doubles with each thousand, since there may be only ten thousand.
const partSize = 8 << 20

// Upload is an object that has been sent, and that no reader sees until it is completed.
type Upload struct {
	URL, ID string
	// Parts has their ETags.
	Parts []string
}

// Upload sends what write gives. If that fails, it aborts the upload.
func (c *Client) Upload(ctx context.Context, location string, write func(io.Writer) error) (Upload, error) {
	bucket, key, err := Split(location)
	if err != nil {
		return Upload{}, err
	}
	w := &partWriter{Client: c, ctx: ctx, bucket: bucket, key: key, upload: Upload{URL: location}}
	if err := persist(func() (err error) {
		w.upload.ID, err = c.core.NewMultipartUpload(ctx, bucket, key, minio.PutObjectOptions{})
		return err
	}); err != nil {
		return Upload{}, c.explain("write", location, err)
	}
	if err = write(w); err == nil && (len(w.part) > 0 || len(w.upload.Parts) == 0) {
		err = w.send()
	}
	if err != nil {
		last, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
		defer cancel()
		_ = c.Abort(last, w.upload) // AbortUploads finds it otherwise
		return Upload{}, err
	}
	return w.upload, nil
}

// Put writes a whole object, which appears at once. It then aborts the uploads that earlier tries have left under that name.
func (c *Client) Put(ctx context.Context, location string, write func(io.Writer) error) error {
	size := int64(0)
	upload, err := c.Upload(ctx, location, func(to io.Writer) error { return write(counter{to, &size}) })
	if err != nil {
		return err
	}
	if err = c.Complete(ctx, upload); errors.Is(err, ErrNoUpload) {
		if object, statErr := c.Stat(ctx, location); statErr == nil && object.Size == size { // the answer to an earlier try was lost
			err = nil
		}
	}
	if err != nil {
		_ = c.Abort(ctx, upload) // the first error says more
		return err
	}
	_ = c.AbortUploads(ctx, location, func(left Upload) bool { return left.URL == location }) // that needs a right which a writer may lack
	return nil
}

type counter struct {
	io.Writer
	size *int64
}

func (c counter) Write(data []byte) (int, error) {
	*c.size += int64(len(data))
	return c.Writer.Write(data)
}

// persist makes a call again if its answer was cut short, which the library does not.
func persist(call func() error) (err error) {
	for range tries {
		if err = call(); !errors.Is(err, io.ErrUnexpectedEOF) {
			break
		}
	}
	return err
}

type partWriter struct {
	*Client
	ctx         context.Context
	bucket, key string
	upload      Upload
	part        []byte
}

func (w *partWriter) Write(data []byte) (int, error) {
	for rest := data; len(rest) > 0; {
		room := partSize<<(len(w.upload.Parts)/1000) - len(w.part)
		taken := min(room, len(rest))
		if w.part, rest = append(w.part, rest[:taken]...), rest[taken:]; taken < room {
			break
		}
		if err := w.send(); err != nil {
			return 0, err
		}
	}
	return len(data), nil
}

func (w *partWriter) send() error {
	part, err := w.core.PutObjectPart(w.ctx, w.bucket, w.key, w.upload.ID, len(w.upload.Parts)+1, bytes.NewReader(w.part), int64(len(w.part)),
		minio.PutObjectPartOptions{Md5Base64: checksum(w.part), DisableContentSha256: true})
	w.upload.Parts, w.part = append(w.upload.Parts, part.ETag), w.part[:0]
	return w.explain("write", w.upload.URL, err)
}

func checksum(data []byte) string {
	sum := md5.Sum(data)
	return base64.StdEncoding.EncodeToString(sum[:])
}

// Complete makes an upload's object appear. A second call changes nothing, and may give ErrNoUpload. So may the first, if an answer was lost.
func (c *Client) Complete(ctx context.Context, upload Upload) error {
	bucket, key, err := Split(upload.URL)
	if err != nil {
		return err
	}
	parts := make([]minio.CompletePart, len(upload.Parts))
	for i, etag := range upload.Parts {
		parts[i] = minio.CompletePart{PartNumber: i + 1, ETag: etag}
	}
	return c.explain("write", upload.URL, persist(func() error {
		_, err := c.core.CompleteMultipartUpload(ctx, bucket, key, upload.ID, parts, minio.PutObjectOptions{})
		return err
	}))
}

// Abort frees what an upload has sent, unless it has been completed.
func (c *Client) Abort(ctx context.Context, upload Upload) error {
	bucket, key, err := Split(upload.URL)
	if err != nil {
		return err
	}
	if err = c.explain("abort the upload of", upload.URL, c.core.AbortMultipartUpload(ctx, bucket, key, upload.ID)); errors.Is(err, ErrNoUpload) {
		return nil
	}
	return err
}

// AbortUploads aborts those whose URLs have a prefix, and that match. It does not know their parts.
func (c *Client) AbortUploads(ctx context.Context, prefix string, matches func(Upload) bool) error {
	bucket, key, err := Split(prefix)
	if err != nil {
		return err
	}
	var found []Upload // first, since not every store can go on from an upload that is gone
	for page := (minio.ListMultipartUploadsResult{IsTruncated: true}); page.IsTruncated; {
		if page, err = c.core.ListMultipartUploads(ctx, bucket, key, page.NextKeyMarker, page.NextUploadIDMarker, "", 1000); err != nil {
			return c.explain("list the uploads in", prefix, err)
		}
		for _, listed := range page.Uploads {
			if upload := (Upload{URL: Scheme + bucket + "/" + listed.Key, ID: listed.UploadID}); matches(upload) {
				found = append(found, upload)
			}
		}
		page.IsTruncated = page.IsTruncated && page.NextKeyMarker+page.NextUploadIDMarker != ""
	}
	for _, upload := range found {
		if err := c.Abort(ctx, upload); err != nil {
			return err
		}
	}
	return nil
}

// Replace writes a small object if it still has an ETag or, for "", if there is none. Otherwise it gives ErrChanged.
// A store that has no conditional writes is written to regardless.
func (c *Client) Replace(ctx context.Context, location string, data []byte, etag string) (newETag string, _ error) {
	bucket, key, err := Split(location)
	if err != nil {
		return "", err
	}
	put := func(options minio.PutObjectOptions) error {
		options.DisableContentSha256 = true
		info, err := c.core.PutObject(ctx, bucket, key, bytes.NewReader(data), int64(len(data)), checksum(data), "", options)
		newETag = info.ETag
		return c.explain("write", location, err)
	}
	var conditional minio.PutObjectOptions
	if etag == "" {
		conditional.SetMatchETagExcept("*")
	} else {
		conditional.SetMatchETag(etag)
	}
	switch err = put(conditional); {
	case errors.Is(err, errors.ErrUnsupported):
		err = put(minio.PutObjectOptions{})
	case errors.Is(err, ErrChanged) || errors.Is(err, fs.ErrNotExist):
		if now, etag, err := c.Get(ctx, location); err == nil && bytes.Equal(now, data) { // the answer to an earlier try was lost
			return etag, nil
		}
		err = ErrChanged
	}
	return newETag, err
}
