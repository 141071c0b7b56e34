package builtin

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/conf/flux"
	"github.com/gale/gale/exec/jvm"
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
func (b *builder) refuseClass(class flux.Value, kind conf.Kind) {
	if b.classes != nil {
		class.Errorf("the class %s is in none of the jars; check its name, or add its jar to --jars", class.Text())
	} else {
		class.Errorf("%s is a Java class, so name its jar with --jars; without Java, %s", class.Text(), nearest(class.Text(), b.names(kind)))
	}
}

// openClasses takes the Java objects that the client has made. As in Storm they run under the acker, unless a bolt needs transactions.
func (b *builder) openClasses(folder string, f *flux.File) (err error) {
	if !filepath.IsAbs(folder) {
		folder = filepath.Join(b.folder, folder)
	}
	b.classes, err = jvm.Open(folder)
	b.classes.Config = f.Config
	if acking, _ := f.Config.Int(conf.KeyAckers, 1); f.Config[conf.KeyGuarantee] == nil && acking != 0 {
		b.classes.Config = f.Config.With(conf.Config{conf.KeyGuarantee: string(conf.AtLeastOnce)})
	}
	return err
}

func (b *builder) javaType() *componentType {
	return &componentType{name: "className", add: func(d *declaration) (added, error) {
		if d.Kind == conf.Spout {
			return configure(d, b.classes.AddSpout(d.topology, d.ID, d.Parallelism)), nil
		}
		return configureBolt(d, b.classes.AddBolt(d.topology, d.ID, d.Parallelism)), nil
	}}
}

// checkAcked refuses, in transactions, a Java bolt that holds its inputs until later ones have come.
func (b *builder) checkAcked(c *flux.Component, t *conf.Topology) {
	if own := b.classes.Component(c.ID); own != nil && (own.Stateful || own.Windowed) && t.Transactional() {
		c.Class.Errorf("bolt %q has Storm's windows or state, which need the acker, and this topology runs in transactions; "+
			"move the bolts with gale's state to a topology of their own, or use only those", c.ID)
	}
}
