package httpapi

import (
	"cmp"
	"net/http"
	"runtime/debug"
	"slices"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/stats"
	"github.com/gale/gale/node/api"
)

func version() string {
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return "gale " + info.Main.Version
	}
	return "gale (devel)"
}

// supervisor is a live node as Storm sees one. A slot is a port for a worker, and what is used is what its workers really use.
type supervisor struct {
	api.Node
	own  stats.NodeFigures
	used conf.Resources
}

func (c *Cluster) supervisors(r *http.Request) (all []supervisor, topologies []api.Figures) {
	figures, topologies := c.Gather(r.Context()), c.allFigures(r, api.View{Window: api.AllTime, System: true})
	for _, node := range c.KnownNodes() {
		if own, answered := figures[node.ID]; answered {
			all = append(all, supervisor{Node: node, own: own})
		}
	}
	for _, topology := range topologies {
		for _, w := range topology.Workers {
			if i := slices.IndexFunc(all, func(s supervisor) bool { return s.ID == w.Node }); i >= 0 {
				all[i].used = all[i].used.Plus(1, usedBy(w))
			}
		}
	}
	return all, topologies
}

func usedBy(w api.WorkerFigures) conf.Resources {
	return conf.Resources{CPU: int(100 * w.CPU), Memory: int(w.Memory >> 20)}
}

func (s supervisor) summary() object {
	host, _ := hostAndPort(s.Address)
	return withUptime(object{
		"id": s.ID, "host": host, "version": version(), "blacklisted": s.Status == api.Drained || s.Trouble != "",
		"slotsTotal": s.own.Slots, "slotsUsed": s.Workers, "slotsFree": max(s.own.Slots-s.Workers, 0),
		"totalMem": s.Capacity.Memory, "totalCpu": s.Capacity.CPU, "usedMem": s.used.Memory, "usedCpu": s.used.CPU,
		"availMem": max(s.Capacity.Memory-s.used.Memory, 0), "availCpu": max(s.Capacity.CPU-s.used.CPU, 0),
	}, s.own.Uptime)
}

func (c *Cluster) stormCluster(r *http.Request) (object, error) {
	supervisors, topologies := c.supervisors(r)
	summary := object{"stormVersion": version(), "supervisors": len(supervisors), "topologies": len(topologies)}
	for _, field := range []string{"slotsTotal", "slotsUsed", "slotsFree", "totalMem", "totalCpu", "availMem", "availCpu"} {
		total := 0
		for _, s := range supervisors {
			total += s.summary()[field].(int)
		}
		summary[field] = total
	}
	tasks, executors := 0, 0
	for _, t := range topologies {
		tasks, executors = tasks+t.Tasks, executors+t.Executors
	}
	summary["tasksTotal"], summary["executorsTotal"] = tasks, executors
	return summary, nil
}

// stormConfiguration has the keys of Storm's that mean something for a cluster here.
func (c *Cluster) stormConfiguration(*http.Request) (object, error) {
	seeds, port := []string{}, 0
	for _, node := range c.KnownNodes() {
		host, own := hostAndPort(node.Address)
		if node.Voter {
			seeds = append(seeds, host)
		}
		if node.ID == c.Node {
			port = own
		}
	}
	defaults := new(conf.Topology).Settings()
	return object{"nimbus.seeds": seeds, "ui.port": port, "drpc.http.port": port, "storm.cluster.mode": "distributed",
		"topology.message.timeout.secs": defaults.Timeout.Seconds(), "topology.max.attempts": defaults.MaxAttempts}, nil
}

func (c *Cluster) stormNimbuses(r *http.Request) (object, error) {
	nimbuses, figures := []object{}, c.Gather(r.Context())
	for _, node := range c.KnownNodes() {
		own, answered := figures[node.ID]
		status := "Not a Leader"
		if !answered {
			status = "Offline"
		} else if node.Leader {
			status = "Leader"
		}
		if host, port := hostAndPort(node.Address); node.Voter {
			nimbuses = append(nimbuses, object{"host": host, "port": port, "status": status, "version": version(),
				"nimbusUpTime": stormUptime(own.Uptime), "nimbusUpTimeSeconds": int(own.Uptime.Seconds())})
		}
	}
	return object{"nimbuses": nimbuses}, nil
}

func (c *Cluster) stormSupervisors(r *http.Request) (object, error) {
	supervisors, _ := c.supervisors(r)
	summaries := []object{}
	for _, s := range supervisors {
		summaries = append(summaries, s.summary())
	}
	return object{"supervisors": summaries}, nil
}

func (c *Cluster) stormSupervisor(r *http.Request) (object, error) {
	supervisors, topologies := c.supervisors(r)
	id, wantedHost := r.URL.Query().Get("id"), r.URL.Query().Get("host")
	summaries, workers := []object{}, []object{}
	for _, s := range supervisors {
		if host, _ := hostAndPort(s.Address); s.ID != id && (id != "" || host != wantedHost) {
			continue
		}
		summaries = append(summaries, s.summary())
		for _, topology := range topologies {
			for _, w := range topology.Workers {
				if w.Node == s.ID {
					workers = append(workers, stormWorker(r, topology.Overview, w))
				}
			}
		}
	}
	if len(summaries) == 0 {
		return nil, failure(http.StatusNotFound, "no live node has the id or host %q; give ?id= or ?host=", cmp.Or(id, wantedHost))
	}
	return object{"supervisors": summaries, "workers": workers}, nil
}

// stormHistory has only the topologies that run, since an id ends with its topology.
func (c *Cluster) stormHistory(r *http.Request) (object, error) {
	ids := []string{}
	for _, f := range c.allFigures(r, api.View{Window: api.AllTime}) {
		ids = append(ids, stormID(f.Name, f.ID))
	}
	return object{"topo-history": ids}, nil
}

// stormOwners has one owner with no name, since a cluster has no users.
func (c *Cluster) stormOwners(r *http.Request) (object, error) {
	topologies := c.allFigures(r, api.View{Window: api.AllTime, System: true})
	var tasks, executors, workers int
	var used conf.Resources
	for _, t := range topologies {
		tasks, executors, workers = tasks+t.Tasks, executors+t.Executors, workers+len(t.Workers)
		for _, w := range t.Workers {
			used = used.Plus(1, usedBy(w))
		}
	}
	return object{"owners": []object{{"owner": "", "totalTopologies": len(topologies), "totalTasks": tasks, "totalExecutors": executors,
		"totalWorkers": workers, "totalMemoryUsage": used.Memory, "totalCpuUsage": used.CPU}}}, nil
}
