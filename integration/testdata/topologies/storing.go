package main

import (
	"context"
	"fmt"
	"io"

	"github.com/gale/gale/exec/topology"
)

// storing keeps each number in the topology's storage before it writes it out.
type storing struct {
	sink
	storage *topology.Storage
}

func (s *storing) Open(task *topology.Task) error {
	s.storage = task.Storage()
	return s.sink.Open(task)
}

func (s *storing) Process(in number, out *topology.Out[topology.None]) error {
	if err := s.storage.Set(fmt.Sprint("seen/", in.N), fmt.Append(nil, in.N)); err != nil {
		return err
	}
	return s.sink.Process(in, out)
}

// listing writes out what storing has kept.
type listing struct {
	output
	storage *topology.Storage
}

func (l *listing) Open(task *topology.Task) error {
	l.storage = task.Storage()
	return l.output.Open(task)
}

func (l *listing) Next(context.Context, *topology.SpoutOut[number]) error {
	var lines []byte
	for entry, err := range l.storage.List("seen/") {
		if err != nil {
			return err
		}
		lines = append(append(lines, entry.Value...), '\n')
	}
	if _, err := l.file.Write(lines); err != nil {
		return err
	}
	return io.EOF
}

func (*listing) Ack(uint64)  {}
func (*listing) Fail(uint64) {}
