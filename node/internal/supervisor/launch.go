package supervisor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"time"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/consensus/durable"
	"github.com/gale/gale/consensus/fsm"
	"github.com/gale/gale/exec/control"
)

// Platform is this node's, as fsm.Code names it.
const Platform = runtime.GOOS + "/" + runtime.GOARCH

// launch starts a worker in the background, since its code may have to be fetched. The caller holds the lock.
func (s *Supervisor) launch(ctx context.Context, run fsm.Run, w *worker) {
	ctx, abort := context.WithCancel(ctx)
	w.launching, w.abort = true, abort
	s.jobs.Go(func() {
		defer abort()
		started, release, err := s.launcher.spawn(ctx, run, w)
		s.mu.Lock()
		if err != nil {
			w.failed(time.Now())
			w.lastError, w.logTail = "it cannot start: "+err.Error(), ""
		} else {
			w.began(time.Now())
			w.process = started
		}
		s.mu.Unlock()
		if err == nil {
			s.about(w).Info("started a worker", "pid", started.PID)
			go release()
		} else if ctx.Err() == nil {
			s.about(w).Warn("cannot start a worker", "error", err)
		}
	})
}

func (s *Supervisor) command(ctx context.Context, run fsm.Run, w *worker, memory int64) (*exec.Cmd, error) {
	secrets, err := s.Secrets(run)
	if err != nil {
		return nil, err
	}
	if err := s.keepLogSecrets(s.logFile(w), secrets.Source.Sensitive()); err != nil {
		return nil, err
	}
	network := s.Network
	if network.Credentials, err = s.Credentials(run); err != nil {
		return nil, err
	}
	_, last, _ := net.SplitHostPort(run.Endpoints[w.Worker].Address) // there is none at its first start
	if port, _ := strconv.Atoi(last); port >= network.FirstPort && port <= network.LastPort {
		network.PreferredPort = port
	}
	program, source, err := s.program(ctx, run.Code, secrets.Source)
	if err != nil {
		return nil, err
	}
	// Not ctx: the worker outlives the supervisor.
	cmd, err := control.Command(context.Background(), program, secrets.Args, control.Launch{
		Source: source, Topology: secrets.Topology, Run: run.ID, Node: s.Node, Socket: s.socket(), SocketDir: s.SocketDir(),
		Workers: []int{w.Worker}, Network: &network, Memory: memory,
	})
	if err != nil {
		return nil, err
	}
	cmd.Dir = filepath.Join(WorkDir(s.Dir), run.Topology.Name)
	return cmd, errors.Join(os.MkdirAll(cmd.Dir, 0o700), os.MkdirAll(s.SocketDir(), 0o700))
}

// DescribeFile returns what this node makes of a topology file in an archive.
func (s *Supervisor) DescribeFile(ctx context.Context, code fsm.Code, args []string, source *conf.Source) (conf.Topology, error) {
	s.describing.RLock() // no run may need the folder, so Collect could remove it meanwhile
	defer s.describing.RUnlock()
	program, source, err := s.program(ctx, code, source)
	if err != nil {
		return conf.Topology{}, err
	}
	described, err := control.Describe(ctx, program, args, source)
	if err != nil { // the author knows the file by its name in the folder
		err = errors.New(strings.ReplaceAll(err.Error(), filepath.Join(s.codeDir(), code.Archive)+"/", ""))
	}
	return described, err
}

// Release has some components of a version give up what they hold on servers.
func (s *Supervisor) Release(ctx context.Context, code fsm.Code, version fsm.Secrets, components []string) error {
	s.describing.RLock()
	defer s.describing.RUnlock()
	program, source, err := s.program(ctx, code, version.Source)
	folder := filepath.Join(WorkDir(s.Dir), version.Topology.Name)
	if err := cmp.Or(err, os.MkdirAll(folder, 0o700)); err != nil {
		return err
	}
	_, err = control.Ask(ctx, program, version.Args, folder, control.Launch{Source: source, Topology: version.Topology, Release: components})
	return err
}

// SocketDir is the folder of the sockets on which this node's workers take requests.
func (s *Supervisor) SocketDir() string { return filepath.Join(s.runDir(), "doors") }

// program returns what to execute and, for a topology file, where that file is on this node.
func (s *Supervisor) program(ctx context.Context, code fsm.Code, source *conf.Source) (string, *conf.Source, error) {
	if source != nil {
		dir, err := s.unpacked(ctx, code.Archive)
		source = new(*source)
		if source.File = filepath.Join(dir, source.File); err != nil || len(code.Programs) == 0 {
			return s.Gale, source, err
		}
	}
	hash, built := code.Programs[Platform]
	if !built {
		return "", nil, fmt.Errorf("the program was not built for %s; kill the topology and submit it again", Platform)
	}
	path, err := s.Fetch(ctx, hash)
	return path, source, err
}

func (s *Supervisor) unpacked(ctx context.Context, hash string) (string, error) {
	path, err := s.Fetch(ctx, hash)
	if err != nil {
		return "", err
	}
	s.unpacking.Lock()
	defer s.unpacking.Unlock()
	dir := filepath.Join(s.codeDir(), hash)
	if _, err := os.Stat(dir); err == nil {
		return dir, nil
	}
	archive, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer archive.Close()
	partial := dir + ".partial"
	if err := os.RemoveAll(partial); err != nil {
		return "", err
	}
	if err := s.Unpack(archive, partial); err != nil {
		return "", err
	}
	if err := durable.SyncTree(partial); err != nil {
		return "", err
	}
	return dir, os.Rename(partial, dir)
}
