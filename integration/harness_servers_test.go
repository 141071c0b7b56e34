package integration

import (
	"cmp"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"net"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"
)

// installServers returns the folder that scripts/servers/install fills. It is quick once that has been done.
var installServers = sync.OnceValues(func() (string, error) {
	if output, err := exec.Command("../scripts/servers/install").CombinedOutput(); err != nil {
		return "", fmt.Errorf("install the servers: %w\n%s", err, output)
	}
	return filepath.Abs("../.tools/servers")
})

// server is a real database or broker on loopback, with a folder of its own.
type server struct {
	t          *testing.T
	tools, dir string
	port       int
	// user, if set, is who it runs as.
	user    *syscall.Credential
	command []string
	// ready fails until it serves. Ending is the signal that stops it.
	ready   func() error
	ending  syscall.Signal
	process *exec.Cmd
}

func newServer(t *testing.T) *server {
	galeBinary(t)
	tools, err := installServers()
	check(t, err)
	dir, err := os.MkdirTemp("", "gale-server-") // another user cannot reach t.TempDir
	check(t, err)
	s := &server{t: t, tools: tools, dir: dir, port: freePorts(t), ending: syscall.SIGKILL}
	t.Cleanup(func() {
		s.stop()
		if text, _ := os.ReadFile(s.path("log")); t.Failed() {
			t.Logf("the server's log:\n%s", text[max(0, len(text)-4000):])
		}
		check(t, os.RemoveAll(dir))
	})
	return s
}

func (s *server) address() string         { return fmt.Sprint("127.0.0.1:", s.port) }
func (s *server) path(name string) string { return filepath.Join(s.dir, name) }

// debian finds a file of Debian's, among those unpacked or else on the machine.
func (s *server) debian(pattern string) string {
	for _, root := range []string{filepath.Join(s.tools, "debian"), "/"} {
		if found, _ := filepath.Glob(filepath.Join(root, pattern)); len(found) > 0 {
			return found[len(found)-1]
		}
	}
	s.t.Fatalf("%s is not installed", pattern)
	return ""
}

// java returns the start of a command that runs a class of a server from Maven.
func (s *server) java(name string, options ...string) []string {
	classPath, err := os.ReadFile(filepath.Join(s.tools, name+".classpath"))
	check(s.t, err)
	return append([]string{"java", "-Xmx1g", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-Djava.net.preferIPv4Stack=true",
		"-cp", s.dir + ":" + strings.TrimSpace(string(classPath))}, options...)
}

func (s *server) prepare(command ...string) *exec.Cmd {
	log, err := os.OpenFile(s.path("log"), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	check(s.t, err)
	s.t.Cleanup(func() { log.Close() })
	libraries, _ := filepath.Glob(filepath.Join(s.tools, "debian/usr/lib/*-linux-gnu"))
	older, _ := filepath.Glob(filepath.Join(s.tools, "debian/lib/*-linux-gnu"))
	cmd := exec.Command(command[0], command[1:]...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = s.dir, log, log
	cmd.Env = append(os.Environ(), "LD_LIBRARY_PATH="+strings.Join(append(libraries, older...), ":"))
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: s.user, Pdeathsig: syscall.SIGKILL}
	return cmd
}

func (s *server) start() {
	s.t.Helper()
	s.process = s.prepare(s.command...)
	check(s.t, s.process.Start())
	within(s.t, 3*patience, s.ready) // a JVM that recovers its logs on busy cores takes minutes
}

func (s *server) listens() error {
	conn, err := net.Dial("tcp", s.address())
	if err == nil {
		conn.Close()
	}
	return err
}

func (s *server) stop() {
	if s.process != nil {
		_ = s.process.Process.Signal(s.ending) // it may have ended
		_ = s.process.Wait()                   // a signal is no success
		s.process = nil
	}
}

// pipeline is a node whose topologies carry numbered records, which start as lines of a file.
type pipeline struct {
	*node
	folder string
	names  []string
	fed    int
	// feed puts the numbers from one up to another into the source. Unless it is set, that is the file.
	feed func(from, to int)
}

func newPipeline(t *testing.T) *pipeline {
	folder := t.TempDir() // first, so that it is removed last
	p := &pipeline{node: startCluster(t, 1).nodes[0], folder: folder}
	writeFile(t, p.path("in.log"), "")
	return p
}

func (p *pipeline) path(name string) string { return filepath.Join(p.folder, name) }

func (p *pipeline) submit(name, yaml string) {
	p.t.Helper()
	p.gale("submit", writeFile(p.t, p.path(name+"/topology.yaml"), yaml), "--name", name).ok()
	p.names = append(p.names, name)
}

// submitSink gives a bolt the file's numbers, as the field n.
func (p *pipeline) submitSink(bolt string) {
	p.t.Helper()
	p.submit("sink", fmt.Sprintf(`
config: {topology.guarantee: exactly-once}
spouts: [{id: lines, type: file, with: {paths: '%s'}}]
bolts: [{id: number, type: map, with: {fields: {n: int(line), text: line}}}, {id: sink, parallelism: 2, %s}]
streams: [{from: lines, to: number}, {from: number, to: sink}]`, p.path("in.log*"), bolt))
}

// submitSource writes a spout's tuples to out.jsonl, in transactions.
func (p *pipeline) submitSource(spout string) {
	p.t.Helper()
	p.submit("source", fmt.Sprintf(`
spouts: [{id: source, parallelism: 2, %s}]
bolts: [{id: out, type: file, with: {path: '%s'}}]
streams: [{from: source, to: out}]`, spout, p.path("out.jsonl")))
}

// written returns the whole lines of out.jsonl.
func (p *pipeline) written() []string {
	text, _ := os.ReadFile(p.path("out.jsonl")) // there is none at first
	lines := strings.Split(string(text), "\n")
	return lines[:len(lines)-1]
}

func (p *pipeline) feedFile(count int) {
	var lines strings.Builder
	for n := range count {
		fmt.Fprintln(&lines, p.fed+n)
	}
	appendTo(p.t, p.path("in.log"), lines.String())
}

// feedMore feeds every source the same numbers.
func (p *pipeline) feedMore(count int) {
	if p.feedFile(count); p.feed != nil {
		p.feed(p.fed, p.fed+count)
	}
	p.fed += count
}

func (p *pipeline) killWorkers() {
	for _, name := range p.names {
		for _, w := range p.awaitStatus(name, allRunning).Workers {
			signalWorker(p.t, w.PID, syscall.SIGKILL)
		}
	}
}

// arrivals returns the numbers that have come somewhere, each as often as it has.
type arrivals func() ([]int, error)

// numbersIn returns the numbers that a field of out.jsonl holds as text.
func (p *pipeline) numbersIn(field string) arrivals {
	return func() (numbers []int, _ error) {
		for _, line := range p.written() {
			var record map[string]any
			check(p.t, json.Unmarshal([]byte(line), &record))
			n, err := strconv.Atoi(fmt.Sprint(record[field]))
			check(p.t, err)
			numbers = append(numbers, n)
		}
		return numbers, nil
	}
}

// await waits for every number that has been fed. With once set, none may have come twice.
func (p *pipeline) await(arrived arrivals, once bool) {
	p.t.Helper()
	eventually(p.t, func() error {
		numbers, err := arrived()
		seen := map[int]bool{}
		for _, n := range numbers {
			if seen[n] && once || n < 0 || n >= p.fed {
				p.t.Fatalf("%d came twice, or was never fed", n)
			}
			seen[n] = true
		}
		if len(seen) < p.fed {
			return cmp.Or(err, fmt.Errorf("%d of %d numbers have come", len(seen), p.fed))
		}
		return nil
	})
}

// survive kills the workers, and then restarts the server, each with records under way.
func (p *pipeline) survive(restart func(), arrived arrivals, once bool) {
	p.t.Helper()
	const step = 1000
	p.feedMore(step)
	p.await(arrived, once)
	for _, disturb := range []func(){p.killWorkers, p.killWorkers, restart} {
		for range 3 {
			p.feedMore(step)
		}
		disturb()
		p.feedMore(step)
		p.await(arrived, once)
	}
	for _, name := range p.names {
		if rejected := strings.TrimSpace(p.gale("rejected", name, "--json").ok()); rejected != "[]" {
			p.t.Errorf("%s rejected %s", name, rejected)
		}
	}
}

// outage returns a restart of a server, during which the file grows.
func (p *pipeline) outage(s *server) func() {
	return func() {
		s.stop()
		if p.feed == nil {
			p.feedMore(1000)
		}
		s.start()
	}
}

// certificate writes cert.pem and key.pem, which are good for 127.0.0.1 and are their own authority.
func certificate(t *testing.T, dir string) (cert, key string) {
	donor := httptest.NewTLSServer(nil)
	defer donor.Close()
	return writePEM(t, dir, donor.Certificate().Raw, donor.TLS.Certificates[0].PrivateKey)
}

// clientCertificate writes cert.pem and key.pem, with which a client can prove who it is to a server that trusts the first.
func clientCertificate(t *testing.T, dir string) {
	private, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	check(t, err)
	template := &x509.Certificate{Subject: pkix.Name{CommonName: "gale"}, NotAfter: time.Now().Add(time.Hour), ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth}}
	der, err := x509.CreateCertificate(rand.Reader, template, template, private.Public(), private)
	check(t, err)
	writePEM(t, dir, der, private)
}

func writePEM(t *testing.T, dir string, certificate []byte, privateKey any) (cert, key string) {
	private, err := x509.MarshalPKCS8PrivateKey(privateKey)
	check(t, err)
	write := func(name, typ string, der []byte) string {
		return writeFile(t, filepath.Join(dir, name), string(pem.EncodeToMemory(&pem.Block{Type: typ, Bytes: der})))
	}
	return write("cert.pem", "CERTIFICATE", certificate), write("key.pem", "PRIVATE KEY", private)
}

// trial is a `gale run` that prints what a spout emits.
type trial struct {
	t   *testing.T
	cmd *exec.Cmd
	log string
}

func startTrial(t *testing.T, spout string, args ...string) trial {
	dir := t.TempDir()
	file := writeFile(t, filepath.Join(dir, "trial.yaml"), "spouts: [{id: source, "+spout+"}]\nbolts: [{id: print, type: print}]\nstreams: [{from: source, to: print}]")
	return startTrialIn(t, nil, file, args...)
}

// startTrialIn runs any topology file.
func startTrialIn(t *testing.T, inside *namespace, file string, args ...string) trial {
	cmd := galeCommand(t.Context(), t, nil, append([]string{"run", file}, args...)...)
	inside.enter(cmd)
	return startLogged(t, cmd)
}

// startLogged starts any command that ends with the test's context.
func startLogged(t *testing.T, cmd *exec.Cmd) trial {
	r := trial{t, cmd, filepath.Join(t.TempDir(), "log")}
	log, err := os.Create(r.log)
	check(t, err)
	defer log.Close()
	r.cmd.Stdout, r.cmd.Stderr = log, log
	check(t, r.cmd.Start())
	t.Cleanup(func() { _ = r.cmd.Wait() }) // the context has killed it, if it was not stopped
	return r
}

// await returns all that the run has said, once that has each of wanted.
func (r trial) await(wanted ...string) (said string) {
	r.t.Helper()
	eventually(r.t, func() error {
		text, err := os.ReadFile(r.log)
		for _, want := range wanted {
			if said = string(text); !strings.Contains(said, want) {
				return fmt.Errorf("%q is not in:\n%s", want, said)
			}
		}
		return err
	})
	return said
}

// stop ends the run, and requires it to have printed just that many tuples.
func (r trial) stop(tuples int, wanted ...string) {
	r.t.Helper()
	check(r.t, errors.Join(r.cmd.Process.Signal(syscall.SIGINT), r.cmd.Wait()))
	if said := r.await(append(wanted, "")...); strings.Count("\n"+said, "\n{") != tuples {
		r.t.Errorf("want %d tuples in:\n%s", tuples, said)
	}
}
