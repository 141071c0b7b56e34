package httpapi

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/gale/gale/consensus/fsm"
	"github.com/gale/gale/node/api"
	"github.com/gale/gale/node/internal/lifecycle"
)

// object is an answer with Storm's field names.
type object = map[string]any

// stormFigures are the paths of Storm's REST API that a metrics token may get.
var stormFigures = map[string]func(*Cluster, *http.Request) (object, error){
	"GET /api/v1/cluster/summary":                     (*Cluster).stormCluster,
	"GET /api/v1/nimbus/summary":                      (*Cluster).stormNimbuses,
	"GET /api/v1/supervisor/summary":                  (*Cluster).stormSupervisors,
	"GET /api/v1/supervisor":                          (*Cluster).stormSupervisor,
	"GET /api/v1/history/summary":                     (*Cluster).stormHistory,
	"GET /api/v1/owner-resources":                     (*Cluster).stormOwners,
	"GET /api/v1/topology/summary":                    (*Cluster).stormTopologies,
	"GET /api/v1/topology/{id}":                       (*Cluster).stormTopology,
	"GET /api/v1/topology/{id}/metrics":               (*Cluster).stormTopology,
	"GET /api/v1/topology/{id}/visualization":         (*Cluster).stormGraph,
	"GET /api/v1/topology/{id}/lag":                   (*Cluster).stormLag,
	"GET /api/v1/topology/{id}/component/{component}": (*Cluster).stormComponent,
	"GET /api/v1/topology-workers/{id}":               (*Cluster).stormWorkers,
}

// stormOmissions are a topology's paths that rest on Storm's event loggers or its log viewer, with what to use instead.
var stormOmissions = map[string]string{
	"debug/{rest...}":                       "`gale tap` shows live tuples",
	"component/{component}/debug/{rest...}": "`gale tap` shows live tuples",
	"profiling/{rest...}":                   "`gale profile` saves a worker's profile, and profiling/dumpjstack gives its JVM's threads",
}

func routeStorm(routes *http.ServeMux, cluster func() *Cluster) {
	for pattern, answer := range stormFigures {
		stormRoute(routes, cluster, pattern, answer)
	}
	stormRoute(routes, cluster, "GET /api/v1/cluster/configuration", (*Cluster).stormConfiguration)
	stormRoute(routes, cluster, "POST /api/v1/topology/{id}/activate", stormAction("activate", (*Cluster).activate))
	stormRoute(routes, cluster, "POST /api/v1/topology/{id}/deactivate", stormAction("deactivate", (*Cluster).deactivate))
	stormRoute(routes, cluster, "POST /api/v1/topology/{id}/kill/{wait}", stormAction("kill", command((*lifecycle.Manager).Kill)))
	stormRoute(routes, cluster, "POST /api/v1/topology/{id}/rebalance/{wait}", stormAction("rebalance", command((*lifecycle.Manager).Rebalance)))
	stormRoute(routes, cluster, "GET /api/v1/topology/{id}/logconfig", (*Cluster).stormLogConfig)
	stormRoute(routes, cluster, "POST /api/v1/topology/{id}/logconfig", (*Cluster).stormLogConfig)
	stormRoute(routes, cluster, "GET /api/v1/topology/{id}/profiling/dumpjstack/{worker}", (*Cluster).stormThreads)
	for path, advice := range stormOmissions {
		for _, method := range []string{http.MethodGet, http.MethodPost} {
			stormRoute(routes, cluster, method+" /api/v1/topology/{id}/"+path, func(*Cluster, *http.Request) (object, error) {
				return nil, failure(http.StatusNotImplemented, "gale does not have this path of Storm's; %s", advice)
			})
		}
	}
}

// stormRoute is route, with errors worded as Storm's are.
func stormRoute(routes *http.ServeMux, cluster func() *Cluster, pattern string, answer func(*Cluster, *http.Request) (object, error)) {
	routes.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
		var out object
		err := errNotJoined
		if c := cluster(); c != nil {
			out, err = answer(c, r)
		}
		if status := statusOf(err); err != nil {
			reply(w, status, object{"error": fmt.Sprint(status, " ", http.StatusText(status)), "errorMessage": err.Error()})
		} else {
			reply(w, http.StatusOK, out)
		}
	})
}

func stormID(name, origin string) string { return name + "-" + origin }

// stormRun finds the topology of a path, by its id or its name, and sets the path's name.
func (c *Cluster) stormRun(r *http.Request) (*fsm.State, fsm.Run, error) {
	name, known := nameOf(c.State(), r.PathValue("id"))
	if !known || r.Method == http.MethodPost { // an old id must not reach a later submit of its name
		state, err := c.Log.Sync(r.Context())
		if err != nil {
			return nil, fsm.Run{}, err
		}
		name, _ = nameOf(state, r.PathValue("id"))
	}
	r.SetPathValue("name", name)
	return c.observed(r)
}

func nameOf(state *fsm.State, id string) (name string, known bool) {
	for _, run := range state.Runs {
		if name := run.Topology.Name; id == name || id == stormID(name, run.Origin) {
			return name, true
		}
	}
	return id, false
}

// stormAction turns a request into one of gale's own. Unlike Storm's, it is answered when it is done.
func stormAction[Out any](operation string, act func(*Cluster, *http.Request) (Out, error)) func(*Cluster, *http.Request) (object, error) {
	return func(c *Cluster, r *http.Request) (object, error) {
		if _, _, err := c.stormRun(r); err != nil {
			return nil, err
		}
		options, err := stormOptions(r, operation)
		if err != nil {
			return nil, err
		}
		encoded, _ := json.Marshal(options) // plain data always encodes
		r.Body = io.NopCloser(bytes.NewReader(encoded))
		_, err = act(c, r)
		return object{"topologyOperation": operation, "topologyId": r.PathValue("id"), "status": "success"}, err
	}
}

// stormOptions returns what serves as the options of a kill too.
func stormOptions(r *http.Request, operation string) (options api.RebalanceOptions, err error) {
	if text := r.PathValue("wait"); text != "" {
		wait, err := strconv.ParseUint(text, 10, 32)
		if err != nil {
			return options, failure(http.StatusBadRequest, "the wait is %q, but must be a whole number of seconds", text)
		}
		options.WaitSecs = new(float64(wait))
	}
	if operation != "rebalance" {
		return options, nil
	}
	body, err := decode[struct {
		RebalanceOptions struct {
			NumWorkers int
			Executors  map[string]int
		}
		// Callback is in the example of Storm's manual. JSONP is never served.
		Callback string
	}](r)
	options.Workers, options.Executors = body.RebalanceOptions.NumWorkers, body.RebalanceOptions.Executors
	return options, err
}

// stormUptime writes a time as in "2h 5m 9s".
func stormUptime(d time.Duration) string {
	seconds := int(max(d, 0).Seconds())
	parts := []string{fmt.Sprint(seconds/86400, "d"), fmt.Sprint(seconds/3600%24, "h"), fmt.Sprint(seconds/60%60, "m"), fmt.Sprint(seconds%60, "s")}
	for len(parts) > 1 && parts[0][0] == '0' {
		parts = parts[1:]
	}
	return strings.Join(parts, " ")
}

func withUptime(o object, d time.Duration) object {
	o["uptime"], o["uptimeSeconds"] = stormUptime(d), int(max(d, 0).Seconds())
	return o
}

// hostAndPort is "" and 0 for an address that is not known yet.
func hostAndPort(address string) (string, int) {
	host, text, _ := net.SplitHostPort(address)
	port, _ := strconv.Atoi(text)
	return host, port
}
