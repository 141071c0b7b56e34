package flux

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/gale/gale/conf"
)

const maxIncludes = 32

// include is one entry of includes.
type include struct {
	file string
	// resource means Storm's class path, for which the including file's folder stands.
	resource bool
}

// find returns the file's path. Storm looks from the current folder, and gale then beside the including file.
func (in include) find(folder string) string {
	if _, err := os.Stat(in.file); !in.resource && (err == nil || filepath.IsAbs(in.file)) {
		return in.file
	}
	return filepath.Join(folder, in.file)
}

// parseAll returns a file with its includes merged in. As in Storm, their own includes are passed over.
func parseAll(source conf.Source, lookup func(string) (string, error), textOf func(int, include) (string, error)) (_ Value, err error) {
	text := source.Generated
	if text == "" {
		if text, err = ReadText(source.File); err != nil {
			return Value{}, err
		}
	}
	r := &reading{lookup: lookup, values: map[string]string{}}
	root := r.parse(source.File, text)
	root.doc.generated = source.Generated != ""
	checkTopKeys(root)
	for i, v := range root.Get("includes").List("an include") {
		if i == maxIncludes {
			v.Errorf("there are more than the limit of %d includes", maxIncludes)
			break
		}
		file := v.Get("file")
		if v.shape == scalar {
			file = v
		} else if !v.Only("key", "file", "resource", "override") {
			continue
		}
		if file.Text() == "" {
			v.Errorf("an include needs a file")
		} else if secret := secretIn(file.written); secret != "" {
			v.Errorf("${%s} cannot name an include, which is read where the command is typed", secret)
		} else if text, err := textOf(i, include{file.text, v.Get("resource").Bool()}); err != nil {
			file.Errorf("cannot include %s: %v", file.text, err)
		} else {
			included := r.parse(file.written, text)
			checkTopKeys(included)
			root = merge(root, included, v.Get("override").Bool())
		}
	}
	if r.err() == nil {
		r.plain = plainNames(root)
		refuseSecrets(root)
	}
	return root, r.err()
}

func checkTopKeys(root Value) {
	root.without(func(item Value) bool { return strings.HasPrefix(item.key, "x-") }).Only("key",
		"name", "config", "spouts", "bolts", "streams", "includes", "components", "workerHooks", "topologySource", "program")
}

// merge adds an included file to root. Where both have a name, a config key or an id, root's stays unless override.
func merge(root, included Value, override bool) Value {
	byKey := func(v Value) string { return v.key }
	byID := func(v Value) string { return v.Get("id").text }
	for _, theirs := range included.among("name", "config", "components", "spouts", "bolts", "streams") {
		ours := root.Get(theirs.key)
		switch {
		case !ours.IsSet() || theirs.key == "name" && override:
			ours = theirs
		case theirs.key == "name":
		case theirs.key == "config":
			ours.items = overlay(ours.entries(), theirs.entries(), byKey, override)
		case theirs.key == "streams":
			ours.items = slices.Concat(ours.List(""), theirs.List(""))
		default:
			ours.items = overlay(ours.List(""), theirs.List(""), byID, override)
		}
		root.items = overlay(root.items, []Value{ours}, byKey, true)
	}
	return root
}

func overlay(ours, theirs []Value, identity func(Value) string, override bool) []Value {
	merged, places := slices.Clone(ours), map[string]int{}
	for i, v := range ours {
		places[identity(v)] = i
	}
	for _, v := range theirs {
		if i, both := places[identity(v)]; !both {
			merged = append(merged, v)
		} else if override {
			merged[i] = v
		}
	}
	return merged
}
