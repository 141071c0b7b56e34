package cli

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/google/renameio/v2"
	"github.com/urfave/cli/v2"

	"github.com/gale/gale/consensus/durable"
	"github.com/gale/gale/node/api"
)

func backupCommand() *cli.Command {
	return &cli.Command{
		Name:      "backup",
		Usage:     "write the cluster's topologies, code, positions, state and rejected tuples to a file",
		ArgsUsage: "FILE",
		Flags:     clientFlags(&cli.StringFlag{Name: "only", Usage: "write just the topology with this `NAME`"}),
		Action:    withClient(backUp),
	}
}

func backUp(c *cli.Context, client *api.Client) error {
	path := c.Args().First()
	// The finished file is renamed into place, which would replace a device or a pipe.
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return fmt.Errorf("%s is not a regular file; give the name of a file to write", path)
	}
	file, err := renameio.NewPendingFile(path, renameio.WithTempDir(filepath.Dir(path)), renameio.WithPermissions(0o600))
	if err != nil {
		return fmt.Errorf("write %s: %w", path, cmp.Or(errors.Unwrap(err), err))
	}
	defer file.Cleanup() //nolint:errcheck // an earlier backup is untouched either way
	warnings, err := client.BackupWith(c.Context, file, api.BackupOptions{Only: c.String("only")})
	if err != nil {
		return err
	}
	if err := file.CloseAtomicallyReplace(); err != nil {
		return err
	}
	if err := durable.Sync(filepath.Dir(path)); err != nil {
		return err
	}
	fmt.Fprintf(c.App.Writer, "Wrote %s. Keep the cluster's token too: `gale restore` needs a cluster that has it.\n", path)
	printWarnings(c, warnings)
	return nil
}
