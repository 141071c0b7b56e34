package lake

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"sync"
	"time"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/connector/internal/csvrow"
	"github.com/gale/gale/exec/topology"
	"github.com/gale/gale/exec/tuple"
)

// DefaultRoll is how long rows wait for their file, unless a size or a time is given.
const DefaultRoll = time.Minute

// mostNames end a roll, since each takes some memory.
const mostNames = 10_000

// SinkOptions say where and how a sink writes.
type SinkOptions struct {
	// Path may have {field}, and {field:LAYOUT} for a time. Each file gets its last name, with a suffix of its own before the extension.
	// A last name with no extension is a folder.
	Path string
	// Store is nil for the node's disk.
	Store Store
	// Format is JSON if nil.
	Format Format
	// Changes adds the columns revision and revoked, without which a format other than JSON takes first rows only.
	Changes bool
	// Files are written when the oldest row has waited for RollTime, or when one file's rows have RollSize bytes before compression.
	RollTime time.Duration
	RollSize int
	// Zone is that of the times in the path. It is UTC if nil.
	Zone *time.Location
}

// Check says why a sink could not take an input with these fields.
func (o SinkOptions) Check(fields []string) error {
	t, _ := parseTemplate(o.Path, "") // AddSink reports that
	for _, field := range t.fields() {
		if !slices.Contains(fields, field) {
			return &conf.Problem{Key: "path", Message: conf.NoSuchField("the input", field, fields)}
		}
	}
	if _, err := csvrow.ChangeFields(fields); err != nil && o.addsColumns() {
		return &conf.Problem{Key: "changes", Message: err.Error()}
	}
	return nil
}

// Sample returns a path such as the sink's files have.
func (o SinkOptions) Sample() string {
	t, _ := parseTemplate(o.Path, cmp.Or(o.Format, JSON()).Extension()) // AddSink reports that
	return t.root + t.sample() + "-0" + t.extension
}

func (o SinkOptions) marks() bool       { return o.Format == nil || o.Format == JSON() }
func (o SinkOptions) addsColumns() bool { return o.Changes && !o.marks() }

// AddSink adds a bolt that writes files exactly once. Each appears whole, and never changes.
func AddSink(t *topology.Topology, id string, parallelism int, options SinkOptions, inputs ...topology.Input[topology.Tuple],
) (*topology.Component[topology.Tuple, topology.None], error) {
	options.Format, options.Zone = cmp.Or(options.Format, JSON()), cmp.Or(options.Zone, time.UTC)
	if options.RollTime < 0 || options.RollSize < 0 {
		return nil, &conf.Problem{Component: id, Key: "roll", Message: "roll must be above 0"}
	} else if options.RollTime == 0 && options.RollSize == 0 {
		options.RollTime = DefaultRoll
	}
	parsed, err := parseTemplate(options.Path, options.Format.Extension())
	_, isCSV := options.Format.(csv)
	switch {
	case options.Path == "":
		err = errors.New("the path is empty")
	case compressors[path.Ext(parsed.extension)] != nil && !isCSV && !options.marks():
		err = fmt.Errorf("a %s file is compressed inside, and its name cannot end in %s", options.Format.Extension(), path.Ext(parsed.extension))
	}
	store, storeErr := storeFor(options.Path, options.Store)
	if err = cmp.Or(storeErr, err); err != nil {
		return nil, &conf.Problem{Component: id, Key: "path", Message: err.Error()}
	}
	options.Store = store
	c := topology.AddBolt(t, id, parallelism, func() *sink { return &sink{SinkOptions: options, template: parsed} }, inputs...).Stateless()
	if store == (disk{}) {
		c.Writes(options.Path)
	}
	if options.marks() || options.Changes {
		c.TakesRevisions()
	}
	return c, nil
}

func storeFor(path string, store Store) (Store, error) {
	store = cmp.Or[Store](store, disk{})
	return store, store.Check(path)
}

// sink gathers rows on its task's goroutine. Only Roll runs on another.
type sink struct {
	SinkOptions
	template template
	task     *topology.Task
	table    Table

	gathering gathering
	changes   csvrow.Changes
	name      []byte
	// sizes is by name, for the open roll.
	sizes   map[string]int
	largest int

	// rolling is held by Roll, and guards what follows.
	rolling sync.Mutex
	// tidy has the writers that are known to have left nothing staged. Warned means that a failure to tidy has been logged.
	tidy   map[string]bool
	warned bool
}

func (s *sink) Open(task *topology.Task) error {
	s.task, s.sizes, s.tidy = task, map[string]int{}, map[string]bool{}
	wired := task.Topology()
	var types []conf.Types
	for _, in := range wired.Component(task.Component()).Inputs {
		stream := wired.Component(in.From).Stream(in.Stream)
		if err := s.Check(stream.Fields); err != nil {
			return err
		}
		types = append(types, stream.Types)
	}
	s.table = Table{Fields: csvrow.InputFields(wired, task.Component()), Types: conf.CommonTypes(types)}
	if s.addsColumns() {
		s.table.Fields, _ = csvrow.ChangeFields(s.table.Fields) // Check has passed
		s.table.Types[tuple.RevisionKey], s.table.Types[tuple.RevokedKey] = conf.IntType, conf.BoolType
	}
	if s.Store == (disk{}) {
		return checkFolder(s.template.root)
	}
	task.Probe(func(ctx context.Context) error {
		_, _, err := s.Store.Load(ctx, s.writerOf(topology.Transaction{Run: task.Run(), Part: task.Index()}).markPath())
		return err
	})
	return nil
}

func (s *sink) Process(in topology.Tuple, out *topology.Out[topology.None]) (err error) {
	if s.addsColumns() {
		for row := range s.changes.Rows(in, out.Change()) {
			err = s.add(row) // only the last counts, since an earlier row with no path was never written
		}
		return err
	} else if s.marks() {
		change := out.Change()
		if err := in.CheckMarks(change); err != nil {
			return topology.Reject(err)
		}
		in = in.WithChange(change)
	}
	return s.add(in)
}

func (s *sink) add(in topology.Tuple) (err error) {
	if s.name, err = s.template.appendName(s.name[:0], in, s.Zone); err != nil {
		return topology.Reject(err)
	}
	size := 0
	if s.RollSize > 0 {
		size = s.Format.Size(in)
	}
	s.gathering.add(s.name, in, size)
	return nil
}

func (s *sink) Gathered(first bool) []byte {
	if first {
		clear(s.sizes)
		s.largest = 0
	}
	return s.gathering.take(func(name string, size int) {
		s.sizes[name] += size
		s.largest = max(s.largest, s.sizes[name])
	})
}

func (s *sink) Due(age time.Duration) bool {
	return s.RollTime > 0 && age >= s.RollTime || s.RollSize > 0 && s.largest >= s.RollSize || len(s.sizes) >= mostNames
}

// Close waits for Roll, which the task's context has told to stop.
func (s *sink) Close() error {
	s.rolling.Lock()
	defer s.rolling.Unlock()
	clear(s.tidy)
	return nil
}
