package program

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/conf/flux"
)

// sparseProject is what gale takes from a streamparse project's config.json.
type sparseProject struct {
	environment        string
	requirementsFolder string
	useVirtualenv      bool
	options            conf.Config
}

// sparseTopology is streamparse's own Flux for a topology.
type sparseTopology struct {
	Config  conf.Config   `json:"config,omitempty"`
	Spouts  []conf.Config `json:"spouts,omitempty"`
	Bolts   []conf.Config `json:"bolts,omitempty"`
	Streams []conf.Config `json:"streams,omitempty"`
}

func readProject(text, environment string) (sparseProject, error) {
	var file struct {
		Serializer string
		Folder     string `json:"virtualenv_specs"`
		Envs       map[string]struct {
			Serializer    string
			UseVirtualenv *bool `json:"use_virtualenv"`
			Options       conf.Config
			// Its path is left out, so that pystorm logs to the worker's log, which every node has.
			Log struct{ Level string }
		}
	}
	if err := json.Unmarshal([]byte(text), &file); err != nil {
		return sparseProject{}, err
	}
	names := slices.Sorted(maps.Keys(file.Envs))
	if environment == "" && len(names) > 1 {
		return sparseProject{}, fmt.Errorf("it has several envs (%s); choose one with --environment", strings.Join(names, ", "))
	} else if environment == "" && len(names) == 1 {
		environment = names[0]
	}
	env, known := file.Envs[environment]
	if !known && environment != "" {
		return sparseProject{}, fmt.Errorf("it has no env %q; %s", environment, conf.Suggest(environment, names))
	}
	if serializer := cmp.Or(env.Serializer, file.Serializer, "json"); serializer != "json" {
		return sparseProject{}, fmt.Errorf(`the serializer is %q, but gale speaks only "json"`, serializer)
	}
	options := env.Options.With(nil)
	if env.Log.Level != "" {
		options["pystorm.log.level"] = strings.ToLower(env.Log.Level)
	}
	return sparseProject{
		environment: environment, requirementsFolder: cmp.Or(file.Folder, "virtualenvs"),
		useVirtualenv: env.UseVirtualenv == nil || *env.UseVirtualenv, options: options,
	}, nil
}

// complete returns the text of a topology file, in which the components run in dir with the requirements, if any.
func (p sparseProject) complete(t sparseTopology, dir, requirements string) (string, error) {
	t.Config = p.options.With(t.Config)
	for _, c := range slices.Concat(t.Spouts, t.Bolts) {
		if byEnvironment, ok := c["parallelism"].(map[string]any); ok {
			c["parallelism"] = byEnvironment[p.environment]
		}
		if !strings.Contains(c.String("className"), ".FluxShell") {
			continue
		}
		if c["dir"] = dir; requirements != "" {
			c["requirements"] = requirements
		}
		// A component with no script has an empty one, and one with no outputs a field that only Flux wants.
		args, _ := c["constructorArgs"].([]any)
		for i, arg := range args {
			if items, ok := arg.([]any); ok {
				args[i] = slices.DeleteFunc(items, func(item any) bool { return item == nil || item == "" || item == "NONE_BUT_FLUX_WANTS_SOMETHING_HERE" })
			}
		}
	}
	text, err := json.MarshalIndent(t, "", " ")
	return flux.Escape(string(text)), err
}
