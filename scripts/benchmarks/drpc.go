//go:build linux

package main

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/gale/gale/scripts/benchmarks/round"
	"github.com/gale/gale/transport"
)

const echoAddress, manyCallers = "127.0.0.1:22700", 64

const echoTopology = `
spouts: [{id: calls, type: drpc, with: {function: echo}}]
bolts: [{id: answer, type: reply}]
streams: [{from: calls, to: answer}]
`

// gale's callers go through HTTP and two processes. Storm's local DRPC is a method call within one JVM.
var (
	oneOnGale, oneOnStorm = galeEcho(1), stormEcho(1)

	drpcComparisons = []comparison{
		{figure: p50, ours: oneOnGale, against: oneOnStorm, most: 1.0 / 3},
		{figure: p99, ours: oneOnGale, against: oneOnStorm},
		{figure: rate, ours: galeEcho(manyCallers), against: stormEcho(manyCallers), least: 3},
	}
)

func galeEcho(callers int) *contestant {
	return &contestant{name: fmt.Sprintf("gale with %d calling", callers), run: func(b *bench, t *trial) (sample, error) {
		e := echo{token: transport.NewToken().Reveal(), client: &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: callers}, Timeout: time.Minute}}
		defer e.client.CloseIdleConnections()
		if err := os.WriteFile(filepath.Join(t.folder, "echo.yaml"), []byte(echoTopology), 0o600); err != nil {
			return sample{}, err
		}
		p, err := t.start([]string{"GALE_TOKEN=" + e.token, "TMPDIR=" + t.folder}, b.path("gale"), "run", "echo.yaml", "--bind", echoAddress)
		if err != nil {
			return sample{}, err
		}
		for e.call("ready") != nil && p.running() && t.ctx.Err() == nil {
			time.Sleep(100 * time.Millisecond)
		}
		if _, err := e.keepCalling(callers, time.Second); err != nil {
			return sample{}, err
		}
		return e.keepCalling(callers, time.Duration(b.seconds)*time.Second)
	}}
}

type echo struct {
	token  string
	client *http.Client
}

func (e echo) call(args string) error {
	request, err := http.NewRequest(http.MethodPost, "http://"+echoAddress+"/drpc/echo", strings.NewReader(args))
	if err != nil {
		return err
	}
	request.Header.Set("Authorization", "Bearer "+e.token)
	response, err := e.client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	if err == nil && string(answer) != args {
		err = fmt.Errorf("the answer to %q was %q", args, answer)
	}
	return err
}

// keepCalling has each caller make one call after another.
func (e echo) keepCalling(callers int, length time.Duration) (sample, error) {
	var running sync.WaitGroup
	trips, errs, began := make([][]time.Duration, callers), make([]error, callers), time.Now()
	for i := range callers {
		running.Go(func() {
			for at := began; errs[i] == nil && at.Sub(began) < length; at = time.Now() {
				errs[i] = e.call(fmt.Sprint(i, " ", len(trips[i])))
				trips[i] = append(trips[i], time.Since(at))
			}
		})
	}
	running.Wait()
	took, all := time.Since(began), slices.Concat(trips...)
	slices.Sort(all)
	return sample{Rate: float64(len(all)) / took.Seconds(), P50: all[len(all)/2].Seconds(), P99: all[len(all)*99/100].Seconds()}, errors.Join(errs...)
}

func stormEcho(callers int) *contestant {
	options := strings.Fields(roomy)
	return &contestant{name: fmt.Sprintf("Storm with %d calling", callers), peer: "storm", settings: options, run: func(b *bench, t *trial) (sample, error) {
		source, err := filepath.Abs("scripts/benchmarks/storm/StormEcho.java")
		if err != nil {
			return sample{}, err
		}
		p, err := t.start(nil, "java", slices.Concat([]string{"-cp", b.classPaths["storm"], "-Djava.io.tmpdir=" + t.folder,
			fmt.Sprint("-Dcallers=", callers), fmt.Sprint("-Dwarm=", jvmWarmUp), fmt.Sprint("-Dmeasure=", b.seconds)}, options, b.jvmOptions, []string{source})...)
		if err == nil {
			err = t.await(p, "source.json", 1)
		}
		if err != nil {
			return sample{}, err
		}
		results, err := readAll[round.Source](filepath.Join(t.folder, "source.json"))
		if err != nil {
			return sample{}, err
		}
		r := results[0]
		return sample{Rate: float64(r.Measured) / r.Took.Seconds(), P50: r.P50.Seconds(), P99: r.P99.Seconds()}, nil
	}}
}
