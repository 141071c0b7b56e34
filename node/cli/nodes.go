package cli

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/urfave/cli/v2"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/node/api"
)

func nodesCommand() *cli.Command {
	return &cli.Command{
		Name:  "nodes",
		Usage: "list the cluster's nodes",
		Flags: clientFlags(jsonFlag()),
		Action: withClient(func(c *cli.Context, client *api.Client) error {
			nodes, err := client.Nodes(c.Context)
			if err != nil {
				return err
			}
			return show(c, nodes, printNodes)
		}),
	}
}

func printNodes(w io.Writer, nodes []api.Node) {
	t := newTable(w, "ID", "ADDRESS", "STATUS", "ROLE", "WORKERS", "CORES", "MEMORY", "LABELS")
	for _, n := range nodes {
		role := "non-voter"
		if n.Leader {
			role = "leader"
		} else if n.Voter {
			role = "voter"
		}
		labels := []string{"-"}
		for i, key := range slices.Sorted(maps.Keys(n.Labels)) {
			labels = append(labels[:i], key+"="+n.Labels[key])
		}
		t.row(n.ID, n.Address, n.Status, role, n.Workers, float64(n.Capacity.CPU)/100, humanize.IBytes(uint64(n.Capacity.Memory)<<20), strings.Join(labels, ","))
	}
	t.Flush()
	for _, n := range nodes {
		if n.Trouble != "" {
			fmt.Fprintf(w, "On node %s, %s.\n", n.ID, conf.Printable(n.Trouble))
		}
	}
}
