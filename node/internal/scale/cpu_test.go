package scale

import (
	"bytes"
	"os"
	"path/filepath"
	"runtime/pprof"
	"testing"
	"time"

	"github.com/google/pprof/profile"
)

// nodeLabel is on every goroutine of a node, so that a profile of the process tells the nodes apart.
const nodeLabel = "node"

// cpuMeter profiles from outside the simulation, since the profiler needs real time.
type cpuMeter struct {
	begin chan string
	began chan struct{}
	end   chan struct{}
	used  chan map[string]time.Duration
}

func newCPUMeter(t *testing.T) cpuMeter {
	m := cpuMeter{make(chan string), make(chan struct{}), make(chan struct{}), make(chan map[string]time.Duration)}
	t.Cleanup(func() { close(m.begin) })
	go func() {
		for step := range m.begin {
			var encoded bytes.Buffer
			err := pprof.StartCPUProfile(&encoded)
			m.began <- struct{}{}
			<-m.end
			var used map[string]time.Duration
			if err == nil {
				pprof.StopCPUProfile()
				used, err = byNode(step, encoded.Bytes())
			}
			if err != nil {
				t.Errorf("profile %s: %v", step, err)
			}
			m.used <- used
		}
	}()
	return m
}

// measure returns the CPU time that each node used for a step.
func (m cpuMeter) measure(step string, do func()) (used map[string]time.Duration) {
	m.begin <- step
	<-m.began
	defer func() {
		m.end <- struct{}{}
		used = <-m.used
	}()
	do()
	return nil
}

func byNode(step string, encoded []byte) (map[string]time.Duration, error) {
	parsed, err := profile.ParseData(encoded)
	if err != nil {
		return nil, err
	}
	used := map[string]time.Duration{}
	for _, sample := range parsed.Sample {
		for _, node := range sample.Label[nodeLabel] {
			used[node] += time.Duration(sample.Value[1])
		}
	}
	if *profiles != "" {
		err = os.WriteFile(filepath.Join(*profiles, step+".pprof"), encoded, 0o600)
	}
	return used, err
}
