package httpapi

import (
	"context"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/consensus/fsm"
	"github.com/gale/gale/exec/stats"
	"github.com/gale/gale/exec/tracing"
	"github.com/gale/gale/node/api"
	"github.com/gale/gale/transport"
)

// scene is a topology whose figures a test sets, and which has nothing to tap or to log.
type scene struct {
	Metrics
	Inspector
	figures api.Figures
}

func (s *scene) Topology(*fsm.State, fsm.Run, api.View) api.Figures { return s.figures }

func (s *scene) Watch(ctx context.Context, _ string, _ tracing.Watch, _ func(api.Observation) error) error {
	<-ctx.Done()
	return nil
}

func (s *scene) Logs(ctx context.Context, _ string, _ api.LogOptions, _ func(api.LogLine) error) error {
	<-ctx.Done()
	return nil
}

func (s *scene) handler() http.Handler {
	topology := conf.Topology{Name: "t", Components: []conf.Component{{ID: "in", Kind: conf.Spout, Streams: []conf.Stream{{Name: "default"}}}}}
	state := &fsm.State{Runs: map[string]fsm.Run{"run": {ID: "run", Origin: "run", Topology: topology}}}
	return Observing(Observer{State: func() *fsm.State { return state }, Metrics: s, Inspector: s}, http.NotFoundHandler())
}

func TestAStreamEndsWithItsToken(t *testing.T) {
	for _, path := range []string{"tap?component=in", "trace", "logs?follow=true"} {
		synctest.Test(t, func(t *testing.T) {
			var keys atomic.Pointer[transport.Keyring]
			rotate := func() string {
				token := transport.NewToken()
				ring, err := transport.NewKeyring(token)
				if keys.Store(ring); err != nil {
					t.Fatal(err)
				}
				return token.Reveal()
			}
			request, response := httptest.NewRequest(http.MethodGet, "https://node/api/v1/topologies/t/"+path, nil), httptest.NewRecorder()
			request.Header.Set("Authorization", "Bearer "+rotate())
			began := time.Now()
			time.AfterFunc(time.Minute, func() { rotate() })
			Guard(Access{Keys: keys.Load}, new(scene).handler()).ServeHTTP(response, request)
			if took := time.Since(began); took < time.Minute || took > time.Minute+time.Second || !strings.Contains(response.Body.String(), "token has changed") {
				t.Errorf("%s ended after %s with %s", path, took, response.Body)
			}
		})
	}
}

func TestPrometheusCountersFallOnlyWithANewSubmit(t *testing.T) {
	s := &scene{figures: api.Figures{Components: []api.ComponentFigures{{ID: "in", Kind: conf.Spout, Tasks: 3, States: map[stats.TaskState]int{stats.TaskRunning: 1}}}}}
	handler := s.handler()
	for _, step := range []struct {
		id    string
		acked int64
		want  string
	}{{"a", 100, "100"}, {"a", 90, "100"}, {"a", 110, "110"}, {"b", 5, "5"}} {
		s.figures.Name, s.figures.ID, s.figures.Components[0].Acked = "t", step.id, step.acked
		response := httptest.NewRecorder()
		handler.ServeHTTP(response, httptest.NewRequest(http.MethodGet, "/metrics", nil))
		for _, line := range []string{`gale_acked_total{component="in",kind="spout",topology="t"} ` + step.want, `gale_tasks{component="in",kind="spout",state="silent",topology="t"} 2`} {
			if !strings.Contains(response.Body.String(), line+"\n") {
				t.Errorf("with %+v the metrics lack %s", step, line)
			}
		}
	}
}
