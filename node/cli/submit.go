package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"os/signal"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/dustin/go-humanize"
	"github.com/urfave/cli/v2"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/node/api"
	"github.com/gale/gale/node/internal/program"
)

func submitCommand() *cli.Command {
	return &cli.Command{
		Name:      "submit",
		Usage:     "run a topology on the cluster",
		ArgsUsage: topologyUsage,
		Flags: clientFlags(append(topologyFlags(),
			nameFlag(),
			&cli.BoolFlag{Name: "inactive", Usage: "start it with its spouts held back, until it is activated"},
			&cli.BoolFlag{Name: "fresh", Usage: "discard the positions, state and rejected tuples kept under its name"},
			dropStateFlag(), dropPositionsFlag(), keepPositionsFlag(),
		)...),
		Action: withClient(submitTopology),
	}
}

func nameFlag() cli.Flag {
	return &cli.StringFlag{Name: "name", Usage: "run it under this `NAME` and not its own"}
}

func submitTopology(c *cli.Context, client *api.Client) error {
	return withVersion(c, client, c.String("name"), func(ctx context.Context, version api.Version) error {
		status, err := client.Submit(ctx, api.Submission{Version: version, Fresh: c.Bool("fresh"), DropState: c.Bool("drop-state"), Inactive: c.Bool("inactive"),
			DropPositions: c.Bool("drop-positions"), KeepPositions: c.Bool("keep-positions")})
		if err == nil {
			printSubmitted(c.App.Writer, status)
		}
		return err
	})
}

// withVersion loads and uploads the command's topology, and calls start. It keeps secrets out of the error.
func withVersion(c *cli.Context, client *api.Client, name string, start func(context.Context, api.Version) error) error {
	ctx, stop := signal.NotifyContext(c.Context, os.Interrupt, syscall.SIGTERM) // so that the build is cleaned up
	defer stop()
	c.Context = ctx
	p, err := loadTopology(c, program.Options{Name: name, ForCluster: true})
	if err != nil {
		return err
	}
	defer p.Close()
	version, files, size, err := upload(c, client, p)
	if err != nil {
		return err
	}
	if !c.Bool("json") {
		fmt.Fprintf(c.App.Writer, "Uploaded %s, %s.\n", counted(files, "file"), humanize.IBytes(uint64(size)))
	}

	switch err := start(ctx, version); {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return fmt.Errorf("interrupted; the topology may start all the same: see `gale status %s`", p.Topology.Name)
	default:
		return errors.New(p.Conceal(err.Error()))
	}
}

// upload sends a program's code to the cluster. If only the cluster can describe its topology, it gets that description.
func upload(c *cli.Context, client *api.Client, p *program.Program) (version api.Version, files int, size int64, err error) {
	version = api.Version{Topology: p.Topology, Args: p.Args}
	var programs int
	var programsSize int64
	if p.Source != nil {
		files, size, err = uploadFolder(c.Context, client, p, &version)
	}
	if p.Own && err == nil {
		programs, programsSize, err = uploadPrograms(c.Context, client, p, &version)
	}
	if p.Source.NeedsSecrets() && err == nil {
		var described api.Described
		if described, err = client.Describe(c.Context, version); err == nil {
			printWarnings(c, described.Warnings)
			p.Topology, version.Topology = described.Topology, described.Topology
			// The description says which files of the folder are only the output of a local run.
			files, size, err = uploadFolder(c.Context, client, p, &version)
		}
	}
	return version, files + programs, size + programsSize, err
}

func uploadFolder(ctx context.Context, client *api.Client, p *program.Program, s *api.Version) (files int, size int64, err error) {
	archive, err := os.CreateTemp("", "gale-bundle-")
	if err != nil {
		return 0, 0, err
	}
	defer os.Remove(archive.Name())
	defer archive.Close()
	contents, err := p.Bundle(archive)
	if err != nil {
		return 0, 0, err
	}
	s.Source = &contents.Source
	s.Archive, _, err = uploadFile(ctx, client, archive.Name())
	return contents.Files, contents.Bytes, err
}

// uploadPrograms builds for dead nodes' platforms too, since they may come back.
func uploadPrograms(ctx context.Context, client *api.Client, p *program.Program, s *api.Version) (files int, size int64, err error) {
	nodes, err := client.Nodes(ctx)
	if err != nil {
		return 0, 0, err
	}
	s.Programs = map[string]string{}
	for _, node := range nodes {
		if node.Platform == "" || s.Programs[node.Platform] != "" {
			continue
		}
		path, err := p.Build(ctx, node.Platform)
		if err != nil {
			return 0, 0, err
		}
		hash, written, err := uploadFile(ctx, client, path)
		if err != nil {
			return 0, 0, err
		}
		s.Programs[node.Platform], size = hash, size+written
	}
	if len(s.Programs) == 0 {
		return 0, 0, errors.New("the node has not caught up with a leader yet; `gale nodes` shows which nodes are missing")
	}
	return len(s.Programs), size, nil
}

func uploadFile(ctx context.Context, client *api.Client, path string) (hash string, size int64, err error) {
	file, err := os.Open(path)
	if err != nil {
		return "", 0, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return "", 0, err
	}
	hash, err = client.Upload(ctx, file)
	return hash, info.Size(), err
}

func printSubmitted(w io.Writer, s api.Status) {
	fmt.Fprintf(w, "%s is %s on %s. Guarantee: %s.\n", s.Name, s.Status, counted(len(s.Workers), "worker"), guaranteeOf(s))
	printVersion(w, s)
	printOutsideGuarantee(w, s)
	if s.Resumed {
		fmt.Fprintln(w, "It resumes from the positions and any state kept under its name; `submit --fresh` would discard them.")
	}
	printLocations(w, s)
	fmt.Fprintf(w, "Watch it with `gale status %s`, and end it with `gale kill %[1]s`.\n", s.Name)
}

func printLocations(w io.Writer, s api.Status) {
	pinned := map[string][]string{}
	for _, c := range s.Components {
		if nodes := strings.Join(c.PinnedTo, ", "); nodes != "" {
			pinned[nodes] = append(pinned[nodes], strconv.Quote(c.ID))
		}
	}
	for _, nodes := range slices.Sorted(maps.Keys(pinned)) {
		verb := "are"
		if len(pinned[nodes]) == 1 {
			verb = "is"
		}
		fmt.Fprintf(w, "%s %s pinned to node %s.\n", strings.Join(pinned[nodes], ", "), verb, nodes)
	}
	for _, c := range s.Components {
		for _, node := range slices.Sorted(maps.Keys(c.DataDirs)) {
			fmt.Fprintf(w, "%q has relative paths, which lead from %s on node %s.\n", c.ID, conf.Printable(c.DataDirs[node]), node)
		}
	}
}
