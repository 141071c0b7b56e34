// Package file reads lines from files, and writes tuples as JSON lines to a file or to standard output.
package file

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/bmatcuk/doublestar/v4"
	"github.com/zeebo/xxh3"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/connector/parse"
	"github.com/gale/gale/exec/topology"
)

// Line is what the spout emits.
type Line struct {
	// Line has no line end.
	Line string
	// File is the path as its pattern spells it, and Offset that of the line's first byte.
	File   string
	Offset int64
	Host   string
}

// SpoutOptions say what a spout reads.
type SpoutOptions struct {
	// Paths are file names or globs, in which ** crosses folders.
	Paths []string
	// Follow keeps the spout waiting for more lines and files. Nil means false in local mode and true on a cluster.
	Follow *bool
	// FromEnd passes over the lines that are there when the spout starts for the first time.
	FromEnd bool
	// RecordStart, if set, is a regular expression for the first line of a record. Other lines join the one before.
	RecordStart string
	// Encoding is that of files with no byte order mark, by its name on the web, such as windows-1252. It is UTF-8 if empty.
	Encoding string
	// Formats makes, for each task, those of the parse bolts that take its lines. The spout then cuts files into their records,
	// which may span lines, and gives each record what the rest of its file says about it.
	Formats func() []parse.Format
}

// HeadedLine is a Line with the CSV header that it stands under, or "" if there is none.
type HeadedLine struct {
	Line, File   string
	Offset       int64
	Host, Header string
}

// AddHeadedSpout is AddSpout for CSV. Each tuple carries its header, since a bolt's task may never see that line:
// it can go to another task, or come before a restart.
func AddHeadedSpout(t *topology.Topology, id string, parallelism int, options SpoutOptions) (*topology.Component[topology.None, HeadedLine], error) {
	return addSpout(t, id, parallelism, options, func(l Line, header string) HeadedLine {
		return HeadedLine{l.Line, l.File, l.Offset, l.Host, header}
	})
}

// AddSpout adds a reliable spout of lines. Its tasks share out the files.
func AddSpout(t *topology.Topology, id string, parallelism int, options SpoutOptions) (*topology.Component[topology.None, Line], error) {
	return addSpout(t, id, parallelism, options, func(l Line, _ string) Line { return l })
}

func addSpout[O any](t *topology.Topology, id string, parallelism int, options SpoutOptions,
	output func(l Line, header string) O,
) (*topology.Component[topology.None, O], error) {
	if len(options.Paths) == 0 {
		return nil, &conf.Problem{Component: id, Key: "paths", Message: "paths must name at least one file"}
	}
	for _, pattern := range options.Paths {
		if !doublestar.ValidatePathPattern(pattern) {
			return nil, &conf.Problem{Component: id, Key: "paths",
				Message: fmt.Sprintf(`%q is not a valid glob; put \ before a [ or { that is part of a name`, pattern)}
		}
	}
	start, charset, err := options.compile(id)
	if err != nil {
		return nil, err
	}
	from := "beginning"
	if options.FromEnd {
		from = "end"
	}
	return topology.AddSpout(t, id, parallelism, func() *spout[O] {
		s := &spout[O]{options: options, start: start, output: output, source: new(source), decoder: decoderFor(charset)}
		if options.Formats != nil {
			s.formats = options.Formats()
		}
		return s
	}).Reads(options.Paths...).Stateless().StartsAt(from), nil
}

// Check reports a mistake in how the spout with that id is to cut and decode its text.
func (o SpoutOptions) Check(id string) error {
	_, _, err := o.compile(id)
	return err
}

func (o SpoutOptions) compile(id string) (start *regexp.Regexp, charset encoding.Encoding, err error) {
	if o.RecordStart != "" {
		if start, err = regexp.Compile(o.RecordStart); err != nil {
			return nil, nil, &conf.Problem{Component: id, Key: "record_start", Message: err.Error()}
		}
	}
	charset, err = htmlindex.Get(cmp.Or(o.Encoding, "utf-8"))
	if name, _ := htmlindex.Name(charset); err != nil || strings.HasPrefix(name, "utf-16") || name == "iso-2022-jp" || name == "replacement" {
		return nil, nil, &conf.Problem{Component: id, Key: "encoding",
			Message: fmt.Sprintf("gale cannot read the encoding %q; name one such as windows-1252 or shift_jis. UTF-16 is known by its byte order mark", o.Encoding)}
	}
	return start, charset, nil
}

// decoderFor returns nil for UTF-8.
func decoderFor(charset encoding.Encoding) *encoding.Decoder {
	if charset == unicode.UTF8 {
		return nil
	}
	return charset.NewDecoder()
}

// transactionRoom is the file spouts' share of the bytes of positions that one transaction can commit.
const transactionRoom = 192 << 10

// fileReaders counts the spouts that keep positions in files, which is at least 1 for one that asks.
func fileReaders(t *conf.Topology) (count int) {
	for _, c := range t.Components {
		if c.Rewinds && len(c.LocalPaths) > 0 {
			count++
		}
	}
	return count
}

type spout[O any] struct {
	formats []parse.Format
	decoder *encoding.Decoder
	row     topology.Row
	output  func(l Line, header string) O
	options SpoutOptions
	start   *regexp.Regexp
	task    *topology.Task
	host    string
	share   fileSet // with no partitions
	atOpen  []match
	note    string
	// before is the set that a rollback ended, until Seek has taken its files.
	before *fileSet

	source *source
	unsent uint64 // the id of the first line that has never been emitted
	failed []uint64
	// current is the partition of the last emit.
	current *partition
}

// Open finds mistakes that should stop a topology from starting. Files are read only once positions are known.
func (s *spout[O]) Open(task *topology.Task) (err error) {
	s.task = task
	s.share = fileSet{patterns: s.options.Paths, follow: !task.Local(), index: task.Index(), tasks: task.Count()}
	if task.Run() != "" {
		s.share.room = max(transactionRoom/fileReaders(task.Topology())/task.Count(), 1)
		s.share.progress, s.before = task.Progress, takeOver(s.key())
	}
	if s.share.maxOpen, err = shareOfDescriptors(fileReaders(task.Topology()) * task.Count()); err != nil {
		return err
	}
	if s.options.Follow != nil {
		s.share.follow = *s.options.Follow
	}
	// Otherwise one node reads at a time, and a file's text tells whether it is one that another node has read.
	if task.Topology().Component(task.Component()).On.EveryNode {
		s.share.scope, s.share.index, s.share.tasks = task.Node()+":", 0, 1
	}
	if s.host, err = os.Hostname(); err != nil || s.before != nil {
		return err
	}
	return s.checkFiles()
}

func (s *spout[O]) key() taskKey { return taskKey{s.task.Topology(), s.task.Worker(), s.task.ID()} }

// checkFiles lets a spout that follows start beside a folder that it cannot read. Its scans report that.
func (s *spout[O]) checkFiles() error {
	for _, pattern := range s.options.Paths {
		matches, err := new(finder).find([]string{pattern}, !s.share.follow, nil)
		if _, inFolder := errors.AsType[folderError](err); err != nil && (!inFolder || !s.share.follow) {
			return err
		}
		s.atOpen = append(s.atOpen, matches...)
	}
	for _, m := range s.atOpen {
		if f, err := os.Open(m.name); err == nil {
			_ = f.Close() // it was not even read
		} else if !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	if s.noteMatches(len(s.atOpen) > 0); len(s.atOpen) == 0 && s.share.index == 0 {
		s.task.Log().Info("waiting for a file to match", "paths", s.options.Paths)
	}
	return nil
}

// noteMatches tells whoever looks at the task why nothing comes, since neither a wrong pattern nor an unreadable file is an error when following.
func (s *spout[O]) noteMatches(found bool) {
	note := s.source.trouble
	if !found && note == "" {
		patterns := slices.Clone(s.options.Paths)
		for i, pattern := range patterns {
			if absolute, err := filepath.Abs(pattern); err == nil {
				patterns[i] = absolute
			}
		}
		note = "waiting for a file to match " + strings.Join(patterns, " or ")
	}
	if note != s.note {
		s.note = note
		s.task.SetNote(note)
	}
}

func (s *spout[O]) Seek(saved topology.Positions) error {
	if s.source.files.scans > 0 {
		s.before = &s.source.files
	}
	s.source = &source{files: s.share, recordStart: s.start, formats: s.formats, decoder: s.decoder, warn: func(err error) { s.task.Log().Error(err.Error()) }}
	s.unsent, s.failed = 0, nil
	if err := s.source.files.load(saved); err != nil {
		return err
	}
	startedBefore := s.readMarks(saved)
	err := s.source.files.start(time.Now(), s.before)
	if s.before = nil; s.share.follow {
		s.source.report(err)
	} else if err != nil {
		return err
	}
	if s.options.FromEnd && !startedBefore {
		if err := s.source.skip(s.atOpen); err != nil {
			return err
		}
	}
	s.atOpen = nil
	return nil
}

// startMark is a position that says only that this task has run. Without it, a file that came
// while the spout was down would be taken for one that was there at the first start, and passed over.
func (s *spout[O]) startMark() string {
	return fmt.Sprintf("%sstarted/%d/%d", s.share.scope, s.share.tasks, s.share.index)
}

// markFormat is that of a start mark's value: the file set's since, and a hash of the patterns that it holds for.
const markFormat = "%d %x"

func (s *spout[O]) patternsHash() uint64 { return xxh3.HashString(strings.Join(s.options.Paths, "\n")) }

func (s *spout[O]) readMarks(saved topology.Positions) (startedBefore bool) {
	marks := s.share.scope + "started/"
	siblings := fmt.Sprintf("%s%d/", marks, s.share.tasks) // which may only just have started
	for key, value := range saved {
		if key != s.startMark() && (!strings.HasPrefix(key, marks) || strings.HasPrefix(key, siblings)) {
			continue
		}
		startedBefore = true
		var since int64
		var patterns uint64
		if _, err := fmt.Sscanf(string(value), markFormat, &since, &patterns); err == nil && patterns == s.patternsHash() {
			s.source.files.since = max(s.source.files.since, since)
		}
	}
	return startedBefore
}

// Positions also keeps an eye on the files, since Next is not called while the bolts are behind.
func (s *spout[O]) Positions() topology.Positions {
	s.source.watch(time.Now())
	positions := s.source.files.changes()
	if !s.source.files.deferred {
		positions[s.startMark()] = fmt.Appendf(nil, markFormat, s.source.files.since, s.patternsHash())
	}
	return positions
}

// Backlog lists the files that have not been read to their end, or whose lines wait here. One stands for all that wait to be opened.
func (s *spout[O]) Backlog() (keys []string) {
	files := &s.source.files
	if waiting := s.source.window.line(s.source.window.next - 1); waiting != nil {
		keys = append(keys, waiting.partition.key)
	}
	for _, p := range files.open {
		if p.behind() {
			keys = append(keys, p.key)
		}
	}
	if len(files.queue) > 0 {
		keys = append(keys, files.queue[len(files.queue)-1].key)
	}
	slices.Sort(keys)
	return slices.Compact(keys)
}

// Next emits one line, so that the engine's limit on tuples in flight is exact.
func (s *spout[O]) Next(_ context.Context, out *topology.SpoutOut[O]) error {
	for len(s.failed) > 0 {
		id := s.failed[0]
		if s.failed = s.failed[1:]; s.emit(id, out) {
			return nil
		}
	}
	if s.unsent == s.source.window.next {
		now := time.Now()
		if err := s.source.read(now); errors.Is(err, io.EOF) {
			return err
		} else if err != nil {
			return topology.Unavailable(err)
		}
		s.noteMatches(s.source.files.matched || !s.share.follow)
		if s.unsent == s.source.window.next && !s.source.resting(now) {
			s.task.Wake()
		}
	}
	for s.unsent < s.source.window.next {
		l := s.source.window.line(s.unsent)
		goesWithNext := l != nil && l.record != nil && l.raw == ""
		if s.unsent++; s.emit(s.unsent-1, out) && !goesWithNext {
			break
		}
	}
	return nil
}

func (s *spout[O]) emit(id uint64, out *topology.SpoutOut[O]) (emitted bool) {
	l := s.source.window.line(id)
	if l == nil {
		return false
	}
	if s.current != l.partition {
		s.current = l.partition
		out.Partition(l.partition.key)
	}
	text, offset := s.source.content(l)
	var header, note string
	if l.record != nil {
		header, note = l.record.Header, l.record.Note()
	}
	switch line := s.output(Line{text, l.partition.name, offset, s.host}, header); {
	case l.flaw != nil:
		out.Reject(id, line, l.flaw.cause)
	case note == "":
		out.Emit(id, line)
	default:
		s.row.Reset().Noted(text, note).Text(l.partition.name).Int(offset).Text(s.host)
		if _, headed := any((*O)(nil)).(*HeadedLine); headed {
			s.row.Text(header)
		}
		out.EmitRow(id, &s.row)
	}
	return true
}

func (s *spout[O]) Ack(id uint64)  { s.source.window.ack(id) }
func (s *spout[O]) Fail(id uint64) { s.failed = append(s.failed, id) }

func (s *spout[O]) Close() error {
	files := cmp.Or(s.before, &s.source.files)
	if s.share.progress != nil && files.scans > 0 {
		handOver(s.key(), new(*files))
	} else {
		files.close()
	}
	return nil
}
