package flux

import (
	"cmp"

	"github.com/gale/gale/conf"
)

// Classes returns the file as gale.host.Flux reads it. InJars reports whether the jars have a class; any other component is gale's.
func (f *File) Classes(inJars func(class string) bool) (conf.Config, error) {
	classes := conf.Config{"config": f.Config}
	var objects, hooks, parts []conf.Config
	for _, v := range f.root.Get("components").items {
		objects = append(objects, v.object())
	}
	for _, v := range f.root.Get("workerHooks").items {
		if inJars(v.Get("className").text) {
			hooks = append(hooks, v.object())
		}
	}
	if source := f.root.Get("topologySource"); source.IsSet() {
		classes["topologySource"] = source.object()
	}
	for _, c := range f.Components {
		part := conf.Config{"id": c.ID}
		if c.Shell == nil && inJars(c.Class.text) {
			part = c.At.object().With(conf.Config{"id": c.ID, "spout": c.Kind == conf.Spout, "parallelism": max(c.Parallelism, 1), "config": c.javaConfig(), "inputs": c.javaInputs()})
		}
		parts = append(parts, part)
	}
	return classes.With(conf.Config{"components": objects, "workerHooks": hooks, "parts": parts}), f.Err()
}

// object returns a Java object's definition, with the place of its mistakes.
func (v Value) object() conf.Config {
	for _, made := range v.among(javaKeys...) {
		made.eachSecret(func(scalar Value, name string) {
			scalar.doc.report(scalar.line, "${%s} cannot stand in %s, since the object is made where the command is typed; put it in `config`, which the class gets when it starts", name, made.key)
		})
	}
	return v.Config().With(conf.Config{"at": v.doc.place(v.Get("className").line)})
}

func (c *Component) javaConfig() conf.Config {
	if c.Tasks == 0 {
		return c.Config
	}
	return c.Config.With(conf.Config{conf.KeyTasks: c.Tasks})
}

func (c *Component) javaInputs() (inputs []conf.Config) {
	for _, in := range c.Inputs {
		input := conf.Config{"from": in.From, "stream": in.Stream, "grouping": cmp.Or(in.Grouping, conf.Shuffle), "fields": in.Fields}
		if class := in.At.Get("grouping").Get("customClass"); in.Grouping == conf.Custom && class.shape == mapping {
			input["customClass"] = class.object()
		} else if in.Grouping == conf.Custom {
			input["customClass"] = conf.Config{"className": class.text, "at": class.doc.place(class.line)}
		}
		inputs = append(inputs, input)
	}
	return inputs
}
