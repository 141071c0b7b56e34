package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/google/renameio/v2"
	"github.com/urfave/cli/v2"

	"github.com/gale/gale/consensus/durable"
	"github.com/gale/gale/node/api"
	"github.com/gale/gale/transport/bucket"
)

func backupCommand() *cli.Command {
	return &cli.Command{
		Name:      "backup",
		Usage:     "write the cluster's topologies, code, positions, state and rejected tuples to a file, which may be s3://BUCKET/KEY",
		ArgsUsage: "FILE",
		Flags:     clientFlags(&cli.StringFlag{Name: "only", Usage: "write just the topology with this `NAME`"}),
		Action:    withClient(backUp),
	}
}

func backUp(c *cli.Context, client *api.Client) error {
	path, save := c.Args().First(), saveFile
	if strings.HasPrefix(path, bucket.Scheme) {
		save = saveObject
	}
	var warnings []string
	if err := save(c.Context, path, func(to io.Writer) (err error) {
		warnings, err = client.BackupWith(c.Context, to, api.BackupOptions{Only: c.String("only")})
		return err
	}); err != nil {
		return err
	}
	fmt.Fprintf(c.App.Writer, "Wrote %s. Keep the cluster's token too: `gale restore` needs a cluster that has it.\n", path)
	printWarnings(c, warnings)
	return nil
}

func saveFile(_ context.Context, path string, write func(io.Writer) error) error {
	// The finished file is renamed into place, which would replace a device or a pipe.
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return fmt.Errorf("%s is not a regular file; give the name of a file to write", path)
	}
	file, err := renameio.NewPendingFile(path, renameio.WithTempDir(filepath.Dir(path)), renameio.WithPermissions(0o600))
	if err != nil {
		return fmt.Errorf("write %s: %w", path, cmp.Or(errors.Unwrap(err), err))
	}
	defer file.Cleanup() //nolint:errcheck // an earlier backup is untouched either way
	if err := write(file); err != nil {
		return err
	}
	if err := file.CloseAtomicallyReplace(); err != nil {
		return err
	}
	return durable.Sync(filepath.Dir(path))
}

func saveObject(ctx context.Context, location string, write func(io.Writer) error) error {
	store, err := bucketOf(location)
	if err != nil {
		return err
	}
	return store.Put(ctx, location, write)
}

// bucketOf returns a client for the URL of one object.
func bucketOf(location string) (*bucket.Client, error) {
	if _, key, err := bucket.Split(location); err != nil {
		return nil, err
	} else if key == "" || strings.HasSuffix(key, "/") {
		return nil, fmt.Errorf("%s is a folder; give the name of the backup's file", location)
	}
	return bucket.New(bucket.Config{})
}
