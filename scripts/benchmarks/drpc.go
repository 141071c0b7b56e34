//go:build linux

package main

import (
	"context"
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

	"github.com/gale/gale/node/api"
	"github.com/gale/gale/scripts/benchmarks/round"
	"github.com/gale/gale/transport"
)

const echoAddress, manyCallers = "127.0.0.1:22700", 64

const echoTopology = `
spouts: [{id: calls, type: drpc, with: {function: echo}}]
bolts: [{id: answer, type: reply}]
streams: [{from: calls, to: answer}]
`

// gale's callers go through a socket and two processes, and its Go client through TLS too. Storm's local DRPC is a method call within one JVM.
var (
	oneByClient, oneByHTTP  = galeEcho(goClient, 1), galeEcho(plainHTTP, 1)
	oneOnStorm, manyOnStorm = stormEcho(1), stormEcho(manyCallers)

	drpcComparisons = []comparison{
		{figure: p50, ours: oneByClient, against: oneOnStorm, most: 1.0 / 3},
		{figure: p99, ours: oneByClient, against: oneOnStorm},
		{figure: rate, ours: galeEcho(goClient, manyCallers), against: manyOnStorm, least: 3},
		{figure: p50, ours: oneByHTTP, against: oneOnStorm},
		{figure: rate, ours: galeEcho(plainHTTP, manyCallers), against: manyOnStorm},
	}
)

// echo calls the function once.
type echo func(args string) (string, error)

type wayIn struct {
	name    string
	connect func(ctx context.Context, token string) (echo, error)
}

var goClient = wayIn{"its Go client", func(ctx context.Context, token string) (echo, error) {
	client, err := api.NewClient(echoAddress, token)
	return func(args string) (string, error) { return client.Call(ctx, "echo", args) }, err
}}

var plainHTTP = wayIn{"plain HTTP", func(ctx context.Context, token string) (echo, error) {
	client := &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: manyCallers}}
	return func(args string) (string, error) {
		request, err := http.NewRequestWithContext(ctx, http.MethodPost, "http://"+echoAddress+"/drpc/echo", strings.NewReader(args))
		if err != nil {
			return "", err
		}
		request.Header.Set("Authorization", "Bearer "+token)
		response, err := client.Do(request)
		if err != nil {
			return "", err
		}
		defer response.Body.Close()
		answer, err := io.ReadAll(response.Body)
		return string(answer), err
	}, nil
}}

func galeEcho(way wayIn, callers int) *contestant {
	return &contestant{name: fmt.Sprintf("gale with %d calling by %s", callers, way.name), run: func(b *bench, t *trial) (sample, error) {
		token := transport.NewToken().Reveal()
		e, err := way.connect(t.ctx, token)
		if err != nil {
			return sample{}, err
		}
		if err := os.WriteFile(filepath.Join(t.folder, "echo.yaml"), []byte(echoTopology), 0o600); err != nil {
			return sample{}, err
		}
		p, err := t.start([]string{"GALE_TOKEN=" + token, "TMPDIR=" + t.folder}, b.path("gale"), "run", "echo.yaml", "--bind", echoAddress)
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

func (e echo) call(args string) error {
	answer, err := e(args)
	if err == nil && answer != args {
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
	// By default an idle spout sleeps for a millisecond, which would be most of a call. This has it poll first, as bolts do.
	options := strings.Fields(roomy + " -Dtopology.spout.wait.progressive.level2.count=1000")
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
