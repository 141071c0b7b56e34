// Local passes the lines of $DIR/in.txt to a bolt that goes wrong in the way that its argument names.
package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/gale/gale/exec/connector/file"
	"github.com/gale/gale/exec/topology"
)

type bolt struct{ fault string }

func (b bolt) Process(in file.Line, _ *topology.Out[topology.None]) error {
	if b.fault == "failing" {
		return errors.New("no such column")
	}
	if b.fault == "crash" && in.Line == "10" && os.Mkdir(filepath.Join(os.Getenv("DIR"), "crashed"), 0o700) == nil {
		os.Exit(3)
	}
	_, err := fmt.Println(in.Line)
	return err
}

func (b bolt) Flush(reason topology.FlushReason, _ *topology.Out[topology.None]) error {
	if b.fault == "unfinished" && reason == topology.FlushEnded {
		return errors.New("the disk is full")
	}
	return nil
}

func main() {
	t := topology.New("local")
	lines, err := file.AddSpout(t, "lines", 1, file.SpoutOptions{Paths: []string{filepath.Join(os.Getenv("DIR"), "in.txt")}})
	if err != nil {
		panic(err)
	}
	topology.AddBolt(t, "out", 1, func() bolt { return bolt{os.Args[1]} }, lines.Shuffle())
	topology.Main(t)
}
