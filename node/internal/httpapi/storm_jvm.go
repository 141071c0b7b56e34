package httpapi

import (
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/consensus/fsm"
	"github.com/gale/gale/exec/control"
	"github.com/gale/gale/exec/jvm/java"
	"github.com/gale/gale/node/api"
)

// stormJavaRun is stormRun for a path that is about JVMs.
func (c *Cluster) stormJavaRun(r *http.Request) (*fsm.State, fsm.Run, error) {
	state, run, err := c.stormRun(r)
	if err == nil && !slices.Contains(run.Topology.Knobs(), conf.LogLevelsKnob) {
		err = failure(http.StatusBadRequest, "topology %q has no Java components; `gale logs` and `gale profile` look into its workers", run.Topology.Name)
	}
	return state, run, err
}

// stormLogConfig returns the levels that are set, after those that a POST changes.
func (c *Cluster) stormLogConfig(r *http.Request) (object, error) {
	state, run, err := c.stormJavaRun(r)
	if err != nil {
		return nil, err
	}
	now := time.Now()
	levels, _ := java.ParseLogLevels(state.Kept[run.Topology.Name].Knobs[conf.LogLevelsKnob], now) // the workers leave out the same
	if r.Method == http.MethodPost {
		if err := changeLogLevels(r, levels, now); err != nil {
			return nil, err
		} else if _, err := c.SetKnob(r.Context(), run.Topology.Name, api.Knob{Key: conf.LogLevelsKnob, Value: levels.String()}); err != nil {
			return nil, err
		}
	}
	named := object{}
	for logger, l := range levels {
		named[logger] = object{"target_level": l.Level, "reset_level": "INFO", "timeout": l.Left(now), "timeout_epoch": l.Until * 1000}
	}
	return object{"namedLoggerLevels": named}, nil
}

func changeLogLevels(r *http.Request, levels java.LogLevels, now time.Time) error {
	body, err := decode[struct {
		NamedLoggerLevels map[string]struct {
			Target  string `json:"target_level"`
			Reset   string `json:"reset_level"`
			Timeout int32  `json:"timeout"`
		}
	}](r)
	for logger, change := range body.NamedLoggerLevels {
		if err := levels.Change(logger, change.Target, int(change.Timeout), now); err != nil {
			return failure(http.StatusBadRequest, "%v", err)
		}
	}
	return err
}

// stormThreads answers with what Storm would write to a file.
func (c *Cluster) stormThreads(r *http.Request) (object, error) {
	_, run, err := c.stormJavaRun(r)
	if err != nil {
		return nil, err
	}
	var addresses []string
	for _, w := range run.Assignment.Workers {
		host, port := hostAndPort(run.Endpoints[w.ID].Address)
		if addresses = append(addresses, fmt.Sprint(host, ":", port)); addresses[len(addresses)-1] != r.PathValue("worker") {
			continue
		}
		dump, err := c.Inspector.Profile(r.Context(), run.ID, w, control.Profile{Kind: control.JVMThreads})
		if err != nil {
			return nil, err
		}
		defer dump.Close()
		text, err := io.ReadAll(dump)
		return object{"status": "ok", "id": r.PathValue("worker"), "threads": string(text)}, err
	}
	return nil, failure(http.StatusNotFound, "topology %q has no worker at %.100q; its workers are at %s", run.Topology.Name, r.PathValue("worker"), strings.Join(addresses, ", "))
}
