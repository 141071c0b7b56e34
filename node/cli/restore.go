package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/gale/gale/node/api"
	"github.com/gale/gale/transport/bucket"
)

func restoreCommand() *cli.Command {
	return &cli.Command{
		Name:      "restore",
		Usage:     "load a backup into a cluster that has the same token, and start its topologies",
		ArgsUsage: "FILE",
		Flags: clientFlags(
			&cli.StringFlag{Name: "only", Usage: "restore just the topology with this `NAME`"},
			&cli.StringFlag{Name: "as", Usage: "give that topology another `NAME`"},
			&cli.BoolFlag{Name: "inactive", Usage: "start them with their spouts held back"},
			&cli.BoolFlag{Name: "allow-stale", Usage: "go on although a spout cannot go back, so that sinks may keep what they were given after the backup"},
		),
		Action: withClient(restore),
	}
}

func openBackup(ctx context.Context, path string) (io.ReadCloser, error) {
	if !strings.HasPrefix(path, bucket.Scheme) {
		return os.Open(path)
	}
	store, err := bucketOf(path)
	if err != nil {
		return nil, err
	}
	object, err := store.Stat(ctx, path)
	return io.NopCloser(bufio.NewReaderSize(io.NewSectionReader(store.Reader(ctx, object), 0, object.Size), 8<<20)), err
}

func restore(c *cli.Context, client *api.Client) error {
	file, err := openBackup(c.Context, c.Args().First())
	if err != nil {
		return err
	}
	defer file.Close()
	restored, err := client.RestoreWith(c.Context, file, api.RestoreOptions{Only: c.String("only"), As: c.String("as"), Inactive: c.Bool("inactive"),
		AllowStale: c.Bool("allow-stale")})
	if err != nil {
		return err
	}
	fmt.Fprintf(c.App.Writer, "Restored the positions, state and rejected tuples of %s.\n", counted(len(restored.Names), "name"))
	if len(restored.Secrets) > 0 {
		fmt.Fprintf(c.App.Writer, "Restored the secrets that the cluster lacked: %s.\n", listed(restored.Secrets))
	}
	for _, s := range restored.Started {
		fmt.Fprintf(c.App.Writer, "%s is %s on %s.\n", s.Name, s.Status, counted(len(s.Workers), "worker"))
		printLocations(c.App.Writer, s)
	}
	var errs []error
	for _, name := range slices.Sorted(maps.Keys(restored.Failed)) {
		errs = append(errs, fmt.Errorf("%s is not running, and `gale submit` resumes it: %s", name, restored.Failed[name]))
	}
	return errors.Join(errs...)
}
