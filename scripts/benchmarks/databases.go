//go:build linux

package main

import (
	"database/sql"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/prometheus/procfs"
)

// dbServer is a new server with default settings, for one round. It listens only on a socket in its folder.
type dbServer struct {
	folder string
	user   *syscall.Credential
	daemon *exec.Cmd
	// url is for gale, and db for all else.
	url string
	db  *sql.DB
}

// debianRoot is where scripts/servers/install unpacks what the machine lacks.
const debianRoot = ".tools/servers/debian"

func serverProgram(pattern string) (string, error) {
	for _, root := range []string{debianRoot, "/"} {
		if found, _ := filepath.Glob(filepath.Join(root, pattern)); len(found) > 0 { // the pattern is valid
			return filepath.Abs(found[0])
		}
	}
	return "", fmt.Errorf("there is no %s; scripts/servers/install fetches it", filepath.Base(pattern))
}

func (s *dbServer) command(t *trial, args ...string) *exec.Cmd {
	root, _ := filepath.Abs(debianRoot)                        // newBench has found the working folder
	libraries, _ := filepath.Glob(root + "/*/lib/*-linux-gnu") // the pattern is valid
	c := exec.CommandContext(t.ctx, args[0], args[1:]...)
	c.Dir, c.Env, c.SysProcAttr = s.folder, append(os.Environ(), "LD_LIBRARY_PATH="+strings.Join(libraries, ":")), &syscall.SysProcAttr{Credential: s.user}
	c.Cancel = func() error { return c.Process.Signal(syscall.SIGQUIT) } // both servers then end all their processes
	return c
}

func (s *dbServer) start(t *trial, install, serve []string, driver, source string) (err error) {
	if output, err := s.command(t, install...).CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", install[0], err, output)
	}
	if s.db, err = sql.Open(driver, source); err != nil {
		return err
	}
	s.daemon = s.command(t, serve...)
	if err := s.daemon.Start(); err != nil {
		return err
	}
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(50 * time.Millisecond) {
		if err = s.db.PingContext(t.ctx); err == nil || t.ctx.Err() != nil || time.Now().After(deadline) {
			return err
		}
	}
}

func (s *dbServer) stop() {
	if s.daemon != nil && s.daemon.Process != nil {
		_, _, _ = s.db.Close(), s.daemon.Cancel(), s.daemon.Wait() // the round has its result
	}
}

// cpu returns the seconds that the server and this process have used, with those of the server's children.
func (s *dbServer) cpu() (seconds float64) {
	all, _ := procfs.AllProcs() // with none, the round has no figure for CPU
	for _, proc := range all {
		switch stat, err := proc.Stat(); {
		case err != nil:
		case stat.PID == s.daemon.Process.Pid:
			seconds += stat.CPUTime() + float64(stat.CUTime+stat.CSTime)/100
		case stat.PPID == s.daemon.Process.Pid, stat.PID == os.Getpid():
			seconds += stat.CPUTime()
		}
	}
	return seconds
}

func (s *dbServer) startPostgres(t *trial) error {
	daemon, err := serverProgram("usr/lib/postgresql/*/bin/postgres")
	if err == nil && os.Getuid() == 0 { // whom it refuses to run as
		s.user = &syscall.Credential{Uid: 65534, Gid: 65534}
		err = errors.Join(os.Chmod(t.folder, 0o711), os.Chown(s.folder, 65534, 65534))
	}
	if err != nil {
		return err
	}
	s.url = "postgres://gale@localhost/postgres?host=" + s.folder
	return s.start(t, []string{filepath.Join(filepath.Dir(daemon), "initdb"), "-D", "data", "-U", "gale", "--auth=trust", "--no-sync", "--encoding=UTF8", "--locale=C"},
		[]string{daemon, "-D", "data", "-h", "", "-k", s.folder}, "pgx", s.url)
}

func (s *dbServer) startMariaDB(t *trial) error {
	daemon, err := serverProgram("usr/sbin/mariadbd")
	if err != nil {
		return err
	}
	base, socket := filepath.Dir(filepath.Dir(daemon)), filepath.Join(s.folder, "socket")
	options := []string{"--no-defaults", "--basedir=" + base, "--datadir=" + filepath.Join(s.folder, "data")}
	s.url = "mysql://root@localhost/test?socket=" + socket
	return s.start(t, append(append([]string{filepath.Join(base, "bin/mariadb-install-db")}, options...), "--force", "--auth-root-authentication-method=normal"),
		append(append([]string{daemon}, options...), "--user=root", "--skip-networking", "--socket="+socket),
		"mysql", "root@unix("+socket+")/test?charset=utf8mb4&sql_mode='TRADITIONAL,ANSI_QUOTES'")
}
