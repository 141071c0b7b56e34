package local

import (
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/node/internal/program"
)

// The files of a run's private folder.
const (
	setupName  = "setup.json"
	socketName = "node.sock"
	stdoutName = "stdout.sock"
	stderrName = "stderr.sock"
)

// The variables that workers inherit from their nodes.
const (
	galeVariable   = "GALE_RUN_BINARY"
	folderVariable = "GALE_RUN_FOLDER"
	nodeVariable   = "GALE_RUN_NODE"
)

// setup is what the parts of a cluster need to know of their run.
type setup struct {
	Gale      string
	Addresses []string
	// WorkDir is where the command was started.
	WorkDir    string
	Executable string
	Args       []string
	Source     *conf.Source
	// Kept means that the run has a data folder.
	Kept bool
}

func writeSetup(p *program.Program, options Options, dir string) (s setup, err error) {
	s = setup{Executable: p.Executable, Args: p.Args, Source: p.Source, Kept: options.DataDir != ""}
	var errs [4]error
	s.Gale, errs[0] = os.Executable()
	s.WorkDir, errs[1] = os.Getwd()
	if s.Addresses, errs[2] = freeAddresses(options.Nodes); errs[2] == nil && options.Bind != "" {
		s.Addresses[0] = options.Bind
	}
	var encoded []byte
	encoded, errs[3] = json.Marshal(s)
	if err := errors.Join(errs[:]...); err != nil {
		return s, err
	}
	return s, os.WriteFile(filepath.Join(dir, setupName), encoded, 0o600)
}

// freeAddresses returns loopback addresses that are free for both TCP and UDP. It holds each until it has all, so they differ.
func freeAddresses(n int) (addresses []string, err error) {
	for range 4 * n {
		tcp, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			return nil, fmt.Errorf("find a free port: %w", err)
		}
		defer tcp.Close()
		if udp, err := net.ListenPacket("udp", tcp.Addr().String()); err == nil {
			_ = udp.Close() // it was never used
			if addresses = append(addresses, tcp.Addr().String()); len(addresses) == n {
				return addresses, nil
			}
		}
	}
	return nil, fmt.Errorf("found only %d free ports for %d nodes; try fewer", len(addresses), n)
}
