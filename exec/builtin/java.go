package builtin

import (
	"fmt"
	"slices"
	"strings"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/conf/flux"
)

// likenesses are words in Java's class names, with the built-in that does such work.
var likenesses = [][2]string{
	{"jdbc", "sql"}, {"hive", "sql"}, {"cassandra", "sql"}, {"hdfs", "file"}, {"regex", "parse"}, {"token", "split"},
	{"rank", "top"}, {"echo", "print"}, {"log", "print"}, {"line", "file"},
}

// nearest words the advice for a Java class, given the types that could stand in its place.
func nearest(class string, names []string) string {
	class = strings.ToLower(class)
	words := slices.Clone(likenesses)
	for _, name := range slices.Backward(names) {
		words = slices.Insert(words, 0, [2]string{name, name})
	}
	// The class's own name says more than its package's.
	for _, text := range []string{class[strings.LastIndexByte(class, '.')+1:], class} {
		for _, like := range words {
			if strings.Contains(text, like[0]) && slices.Contains(names, like[1]) {
				return fmt.Sprintf("the nearest built-in is `type: %s`", like[1])
			}
		}
	}
	return "no built-in is near it (there are: " + strings.Join(names, ", ") + ")"
}

// refuseClass reports a class that gale has no code for. The kind is "" for an entry of `components`.
func (r *Registry) refuseClass(class flux.Value, kind conf.Kind) {
	class.Errorf("gale cannot run the Java class %s; %s. Your own code can be a `command` in any language, or Go registered under that name",
		class.Text(), nearest(class.Text(), r.names(kind)))
}
