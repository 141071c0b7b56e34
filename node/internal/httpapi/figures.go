package httpapi

import (
	"cmp"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"sync"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/consensus/fsm"
	"github.com/gale/gale/node/api"
	"github.com/gale/gale/node/internal/lifecycle"
	"github.com/gale/gale/transport"
)

// Metrics has the figures of the whole cluster.
type Metrics interface {
	Topology(*fsm.State, fsm.Run, api.View) api.Figures
	Component(state *fsm.State, run fsm.Run, id string, view api.View) (api.ComponentDetail, bool)
	History(run fsm.Run, component string, window api.Window) api.History
}

// Observer is what looks into topologies. It needs no leader, since an operator needs it most when there is none.
type Observer struct {
	State     func() *fsm.State
	Metrics   Metrics
	Inspector Inspector
}

// The paths that show figures. A metrics token may get these.
const (
	overviewsPattern  = "GET /api/v1/figures"
	figuresPattern    = "GET /api/v1/topologies/{name}/figures"
	componentPattern  = "GET /api/v1/topologies/{name}/figures/{component}"
	historyPattern    = "GET /api/v1/topologies/{name}/history"
	prometheusPattern = "GET /metrics"
)

func routeObserver(routes *http.ServeMux, cluster func() *Cluster) {
	route(routes, cluster, overviewsPattern, (*Cluster).overviews)
	route(routes, cluster, figuresPattern, (*Cluster).figures)
	route(routes, cluster, componentPattern, (*Cluster).component)
	route(routes, cluster, historyPattern, (*Cluster).history)
	route(routes, cluster, "GET /api/v1/topologies/{name}/logs", (*Cluster).logs)
	route(routes, cluster, "GET /api/v1/topologies/{name}/tap", (*Cluster).tap)
	route(routes, cluster, "GET /api/v1/topologies/{name}/trace", (*Cluster).trace)
	route(routes, cluster, "GET /api/v1/topologies/{name}/workers/{worker}/profile", (*Cluster).profile)
	route(routes, cluster, sessionPattern, (*Cluster).session)
	route(routes, cluster, "GET /api/v1/topologies/{name}/controls", (*Cluster).controls)
	routes.Handle(prometheusPattern, prometheusHandler(cluster))
}

// Observing serves an observer's paths for a local run, and passes the rest on.
func Observing(observer Observer, next http.Handler) http.Handler {
	routes, cluster := http.NewServeMux(), &Cluster{Observer: observer}
	routeObserver(routes, func() *Cluster { return cluster })
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, pattern := routes.Handler(r); pattern != "" && !forGateway(r.URL.Path) {
			routes.ServeHTTP(w, r)
		} else {
			next.ServeHTTP(w, r)
		}
	})
}

// observed is named, but asks the leader only about a name that this node does not know.
func (c *Cluster) observed(r *http.Request) (*fsm.State, fsm.Run, error) {
	state := c.State()
	if run, running := state.Named(r.PathValue("name")); running {
		return state, run, nil
	} else if c.Log == nil {
		return nil, run, lifecycle.NotRunning(state, r.PathValue("name"))
	}
	return c.Running(r.Context(), r.PathValue("name"))
}

// flag reads a parameter that is false unless given.
func flag(r *http.Request, name string) (bool, error) {
	set, err := strconv.ParseBool(cmp.Or(r.URL.Query().Get(name), "false"))
	if err != nil {
		return false, failure(http.StatusBadRequest, "%s is %q, but must be true or false", name, r.URL.Query().Get(name))
	}
	return set, nil
}

func viewOf(r *http.Request) (view api.View, err error) {
	if view.Window = cmp.Or(api.Window(r.URL.Query().Get("window")), api.AllTime); !slices.Contains(api.Windows(), view.Window) {
		return view, failure(http.StatusBadRequest, "window is %q, but must be one of %s", view.Window, api.Windows())
	}
	view.System, err = flag(r, "sys")
	return view, err
}

// seesData is false for a token that may see only figures.
func seesData(r *http.Request) bool {
	return slices.Contains([]transport.Role{transport.Admin, transport.Deploy, transport.Read}, roleOf(r))
}

func (c *Cluster) figuresOf(r *http.Request, state *fsm.State, run fsm.Run, view api.View) api.Figures {
	figures := c.Metrics.Topology(state, run, view)
	if !seesData(r) {
		for i := range figures.Components {
			c := &figures.Components[i]
			c.LastError, c.LastRejection, c.HotKeys = nil, nil, nil
		}
	}
	return figures
}

// allFigures asks for every topology's at once, so that a node which does not answer is waited for only once.
func (c *Cluster) allFigures(r *http.Request, view api.View) []api.Figures {
	state := c.State()
	runs := slices.DeleteFunc(slices.Collect(maps.Values(state.Runs)), func(run fsm.Run) bool { return run.Replaces != "" })
	slices.SortFunc(runs, func(a, b fsm.Run) int { return cmp.Compare(a.Topology.Name, b.Topology.Name) })
	all := make([]api.Figures, len(runs))
	var asking sync.WaitGroup
	for i, run := range runs {
		asking.Go(func() { all[i] = c.figuresOf(r, state, run, view) })
	}
	asking.Wait()
	return all
}

func (c *Cluster) overviews(r *http.Request) ([]api.Overview, error) {
	view, err := viewOf(r)
	if err != nil {
		return nil, err
	}
	all := []api.Overview{}
	for _, figures := range c.allFigures(r, view) {
		all = append(all, figures.Overview)
	}
	return all, nil
}

func (c *Cluster) viewed(r *http.Request) (state *fsm.State, run fsm.Run, view api.View, err error) {
	if view, err = viewOf(r); err == nil {
		state, run, err = c.observed(r)
	}
	return state, run, view, err
}

func (c *Cluster) figures(r *http.Request) (api.Figures, error) {
	state, run, view, err := c.viewed(r)
	if err != nil {
		return api.Figures{}, err
	}
	figures := c.figuresOf(r, state, run, view)
	if c.Log != nil && c.Log.Leader() == "" {
		figures.Warnings = append(figures.Warnings, "the cluster has no leader, so nothing commits, no task is moved and nothing can be changed")
	}
	return figures, nil
}

func (c *Cluster) component(r *http.Request) (api.ComponentDetail, error) {
	state, run, view, err := c.viewed(r)
	if err != nil {
		return api.ComponentDetail{}, err
	}
	return c.componentOf(r, state, run, view)
}

func (c *Cluster) componentOf(r *http.Request, state *fsm.State, run fsm.Run, view api.View) (api.ComponentDetail, error) {
	detail, found := c.Metrics.Component(state, run, r.PathValue("component"), view)
	if !found {
		return detail, noComponent(run, r.PathValue("component"))
	} else if !seesData(r) {
		detail.LastError, detail.LastRejection, detail.Errors, detail.Rejections, detail.HotKeys, detail.Does = nil, nil, []api.Fault{}, nil, nil, nil
		for i := range detail.TaskFigures {
			detail.TaskFigures[i].HotKeys = nil
		}
	}
	return detail, nil
}

func (c *Cluster) history(r *http.Request) (api.History, error) {
	_, run, view, err := c.viewed(r)
	if err != nil {
		return api.History{}, err
	}
	id := r.URL.Query().Get("component")
	if id != "" && id != conf.Acker && run.Topology.Component(id) == nil {
		return api.History{}, noComponent(run, id)
	}
	return c.Metrics.History(run, id, view.Window), nil
}

func noComponent(run fsm.Run, id string) error {
	var ids []string
	for _, c := range run.Topology.Components {
		ids = append(ids, c.ID)
	}
	return failure(http.StatusNotFound, "topology %q has no component %q; %s", run.Topology.Name, id, conf.Suggest(id, ids))
}
