package lifecycle

import (
	"archive/tar"
	"compress/gzip"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"strings"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/conf/bom"
	"github.com/gale/gale/conf/flux"
	"github.com/gale/gale/node/api"
)

// maxArchive bounds how much of an archive is read, after decompression. No folder that can be uploaded comes to that.
const maxArchive = 512 << 20

// contents is a version with what its archive holds. The maps are nil if it has none, or that cannot be read.
type contents struct {
	api.Version
	// files holds a digest of each.
	files map[string]string
	// options holds what the topology file says of each component, and its description leaves out.
	options map[string]conf.Config
}

// contentsOf does not fail: a version whose code is lost must still be replaceable, with a plan that says less.
func (m *Manager) contentsOf(ctx context.Context, v api.Version) contents {
	c := contents{Version: v}
	if v.Source == nil {
		return c
	}
	path, err := m.Blobs.Fetch(ctx, v.Archive)
	if err != nil {
		return c
	}
	if files, text, err := readArchive(path, v.Source.File); err == nil {
		c.files, c.options = files, optionsIn(*v.Source, text)
	}
	return c
}

// readArchive returns a digest of each file, and the text of one.
func readArchive(path, wanted string) (files map[string]string, text string, _ error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, "", err
	}
	defer file.Close()
	zipped, err := gzip.NewReader(file)
	if err != nil {
		return nil, "", err
	}
	files = map[string]string{}
	var kept strings.Builder
	for archive := tar.NewReader(io.LimitReader(zipped, maxArchive)); ; {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return files, kept.String(), nil
		} else if err != nil {
			return nil, "", err
		}
		digest, content := sha256.New(), io.Reader(archive)
		if header.Name == wanted && header.Size <= flux.MaxFileSize {
			content = io.TeeReader(content, &kept)
		}
		if _, err := io.Copy(digest, content); err != nil {
			return nil, "", err
		}
		files[header.Name] = fmt.Sprintf("%o %x", header.Mode, digest.Sum(nil))
	}
}

func optionsIn(source conf.Source, text string) map[string]conf.Config {
	if source.Generated == "" {
		source.Generated = strings.ReplaceAll(bom.Decode(text), "\r\n", "\n")
	}
	if source.Generated == "" { // flux would look for the file on this node
		return nil
	}
	file, err := flux.Read(source)
	if err != nil {
		return nil
	}
	all := map[string]conf.Config{}
	for _, c := range file.Components {
		options := c.At.Config().With(nil)
		for _, described := range []string{"id", "parallelism", "tasks", "config", "on", "with"} {
			delete(options, described)
		}
		maps.Copy(options, c.With.Config())
		all[c.ID] = options
	}
	return all
}
