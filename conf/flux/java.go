package flux

import (
	"slices"
	"strings"
)

// javaKeys say how Flux makes an object of a class.
var javaKeys = []string{"constructorArgs", "properties", "configMethods", "factory", "factoryArgs"}

// StormClass returns the name of one of Storm's own classes less its package's start, or "" for any other class.
func StormClass(class Value) string {
	for _, start := range []string{"org.apache.storm.", "backtype.storm."} {
		if name, ok := strings.CutPrefix(class.text, start); ok {
			return name
		}
	}
	return ""
}

// RefuseJavaKeys reports the keys that only a Java class would read, for a class that is not one.
func (c *Component) RefuseJavaKeys() {
	for _, v := range c.At.among(javaKeys...) {
		if v.shape != list || len(v.items) > 0 {
			v.Errorf("%s %q takes no %s", c.Kind, c.ID, v.key)
		}
	}
}

// nameOf reads a hook or a grouping: a name, or an object that has it as its class.
func (f *File) nameOf(v Value) Value {
	if v.shape == mapping {
		if v.Only("key", slices.Concat([]string{"id", "className"}, javaKeys)...) && !f.hasJars {
			for _, key := range v.among(javaKeys...) {
				if len(key.items) > 0 || key.shape != list {
					key.Errorf("%s takes no %s unless it is Java, whose jar --jars must name; Go code reads its settings from the config", v.Get("className").text, key.key)
				}
			}
		}
		v = v.Get("className").named(v.name)
	}
	if v.Text() == "" {
		v.Errorf("%s needs a className", v.name)
	}
	return v
}

// readObject reads an entry of `components`. Without jars, only a list of fields has a use.
func (f *File) readObject(v Value) {
	if !v.Only("key", slices.Concat([]string{"id", "className"}, javaKeys)...) {
		return
	}
	switch class := v.Get("className"); {
	case class.Text() == "":
		v.Errorf("a component needs a className")
	case StormClass(class) == "tuple.Fields":
		f.fieldLists[v.Get("id").Text()] = f.fieldsOf(v)
	case !f.hasJars:
		f.JavaObjects = append(f.JavaObjects, class)
	}
}

// fieldsOf returns the fields that an object's arguments name: singly, in lists, or by reference.
func (f *File) fieldsOf(object Value) (fields []string) {
	for _, arg := range object.Get("constructorArgs").List("an argument") {
		if ref := arg.Get("ref"); !ref.IsSet() {
			fields = append(fields, arg.Texts()...)
		} else if list, ok := f.fieldLists[ref.Text()]; ok {
			fields = append(fields, list...)
		} else {
			ref.Errorf("there is no component %q of the class org.apache.storm.tuple.Fields", ref.text)
		}
	}
	return fields
}
