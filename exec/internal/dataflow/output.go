package dataflow

import "slices"

// An output is flushed once it has as many rows as its streams have room for, or maxStagedRows or maxStagedBytes.
// Within one step it holds up to maxUndoRows or maxUndoBytes first, so that the step can be undone.
const (
	maxStagedRows, maxStagedBytes = 1024, 32 << 10
	maxUndoRows, maxUndoBytes     = 1 << 14, 4 << 20
)

// Output stages what one component emits in one executor. Until it is flushed, a row costs an append and can be taken back.
type Output struct {
	// Attention asks the operator to stop after the step under way. It is set when the output is due to be flushed, and the operator may set it too.
	Attention bool
	// Steps counts the calls of Begin.
	Steps uint64
	// Sent, unless nil, is given the runs that have been routed, with the ids of all their copies. That is before any of them can leave.
	// It is not given those that have no ids because they go only to fused tasks.
	Sent func(runs []Staged)
	// Spill, unless nil, is called when a step has staged all that it may. If it returns true, the operator keeps the step's later rows itself.
	Spill func() bool
	// Eager has each row flushed as it comes, unless that would keep a step from being undone.
	Eager bool

	x *Executor
	// open is the buffer of the last run, if that can take more rows. The run started when count was runStart.
	open     *Buffer
	runStart int
	tags     []Tag
	// deferred, unless nil, gives runs to the latest rows, which have none yet.
	deferred func()
	runs     []Staged
	segments []segment
	// count and bytes are of the staged rows, and flushed counts all before them.
	count, bytes        int
	rowLimit, byteLimit int
	flushed             uint64
	// undoTo is the count at the start of the step under way, or -1 if there is none or some of it has gone.
	undoTo        int
	due, flushing bool
	// whole means that nothing has been cut from the rows being flushed.
	whole bool
	// manyTags means that some staged row has more than one, and mixed that not all have one of the same source. HasIDs means that a staged run has some.
	manyTags, mixed, hasIDs bool
	// dropped means that rows were lost because the executor is stopping.
	dropped bool
	last    *Stream
	piece   []Staged
	Arena
}

// Staged is a run that has not been routed. As in a batch, one with no rows adds its tag to the next.
type Staged struct {
	Tag
	Count int
	// IDs gathers the XOR of the ids that the copies of its rows get.
	IDs uint64
}

// Buffer holds one stream's staged rows of one form. Its owner appends a row to Rows, and then calls Add.
type Buffer struct {
	Rows   Rows
	Stream *Stream
}

// segment is the runs from firstRun on, whose rows are those of one buffer from firstRow on.
type segment struct {
	*Buffer
	firstRow, firstRun int
}

// NewOutput returns an empty output.
func (x *Executor) NewOutput() *Output {
	return &Output{x: x, undoTo: -1, rowLimit: 1, byteLimit: maxStagedBytes}
}

// SetTags gives the tags of later rows. The caller may change them only just before it calls this again.
func (o *Output) SetTags(tags []Tag) {
	o.closeRun()
	o.tags = tags
}

// EndRun is SetTags with the same tags as before.
func (o *Output) EndRun() { o.closeRun() }

// Tags returns what SetTags was given.
func (o *Output) Tags() []Tag {
	if o.deferred != nil {
		o.deferred()
	}
	return o.tags
}

// Extend is Add for a row that only makes the last run longer. For any other it does nothing, and returns false.
func (o *Output) Extend(b *Buffer, bytes int) bool {
	if o.open != b || o.count+1 >= o.rowLimit || o.bytes+bytes >= o.byteLimit {
		return false
	}
	o.count, o.bytes = o.count+1, o.bytes+bytes
	return true
}

// Emitted counts the rows so far, less those that were taken back.
func (o *Output) Emitted() uint64 { return o.flushed + uint64(o.count) }

// Due reports whether enough is staged to be flushed.
func (o *Output) Due() bool { return o.due }

// Flushing reports whether a flush is under way, which may have come down to a fused task or be waiting for room.
func (o *Output) Flushing() bool { return o.flushing }

// Add accounts for the row that has just been appended to a buffer.
func (o *Output) Add(b *Buffer, bytes int) {
	if o.open != b {
		o.openRun(b)
	}
	o.count++
	o.bytes += bytes
	if o.count >= o.rowLimit || o.bytes >= o.byteLimit {
		o.overflow()
	}
}

func (o *Output) openRun(b *Buffer) {
	o.closeRun()
	if last := len(o.segments) - 1; last < 0 || o.segments[last].Buffer != b {
		o.segments = append(o.segments, segment{b, b.Rows.Len() - 1, len(o.runs)})
	}
	if o.noteTags(); len(o.tags) == 0 {
		o.runs = append(o.runs, Staged{})
	}
	for i := range o.tags {
		run := extend(&o.runs)
		run.Source, run.Sequence, run.Count, run.IDs = o.tags[i].Source, o.tags[i].Sequence, 0, 0
	}
	if len(o.tags) > 1 {
		o.bytes, o.manyTags = o.bytes+32*len(o.tags), true
	}
	o.open, o.runStart = b, o.count
}

// noteTags precedes a run with the present tags.
func (o *Output) noteTags() {
	o.mixed = o.mixed || len(o.tags) != 1 || len(o.runs) > 0 && o.runs[0].Source != o.tags[0].Source
}

// extend adds an item, whose fields its caller must all set. A CPU stalls on copying a struct that it has just written in parts.
func extend[T any](list *[]T) *T {
	if len(*list) == cap(*list) {
		*list = slices.Grow(*list, 1)
	}
	*list = (*list)[:len(*list)+1]
	return &(*list)[len(*list)-1]
}

func (o *Output) closeRun() {
	if o.deferred != nil {
		o.deferred()
	}
	if o.open != nil {
		o.runs[len(o.runs)-1].Count, o.open = o.count-o.runStart, nil
	}
}

// Include adds ids to those that Sent will be given for the present tags, if the last row has those. It ends that row's run.
func (o *Output) Include(ids uint64) bool {
	if o.open == nil {
		return false
	}
	o.runs[len(o.runs)-1].IDs ^= ids
	o.hasIDs = true
	o.closeRun()
	return true
}

func (o *Output) overflow() {
	if o.undoTo >= 0 && o.count-o.undoTo < maxUndoRows && o.bytes < maxUndoBytes {
		o.Attention, o.due, o.rowLimit, o.byteLimit = true, true, o.undoTo+maxUndoRows, maxUndoBytes
	} else if o.undoTo >= 0 && o.Spill != nil && o.Spill() {
		o.Attention, o.due = true, true
		o.closeRun()
	} else {
		o.Flush()
	}
}

// Begin starts a step whose rows can be taken back, and ends the one before. It returns how many rows are staged.
func (o *Output) Begin() int {
	o.undoTo, o.Steps = o.count, o.Steps+1
	return o.count
}

// End ends a step.
func (o *Output) End() { o.undoTo = -1 }

// Stepped reports whether the step under way has emitted anything.
func (o *Output) Stepped() bool { return o.undoTo != o.count }

// Undoable reports whether a step is under way, and none of its rows has gone.
func (o *Output) Undoable() bool { return o.undoTo >= 0 }

// Pin keeps all rows so far from being taken back. If some are the step's own, it can then not be undone.
func (o *Output) Pin(own bool) {
	if o.undoTo = o.count; own {
		o.undoTo = -1
	}
}

// Undo takes back the rows of the step under way, and reports whether all were still here.
func (o *Output) Undo() bool {
	if o.undoTo < 0 {
		return false
	}
	o.closeRun()
	for o.count > o.undoTo {
		s, run := o.segments[len(o.segments)-1], &o.runs[len(o.runs)-1]
		rows := min(run.Count, o.count-o.undoTo)
		s.Rows.Truncate(s.Rows.Len() - rows)
		s.Stream.unchoose(rows)
		run.Count, o.count = run.Count-rows, o.count-rows
		for len(o.runs) > s.firstRun && o.runs[len(o.runs)-1].Count == 0 {
			o.runs = o.runs[:len(o.runs)-1]
		}
		if len(o.runs) == s.firstRun {
			o.segments = o.segments[:len(o.segments)-1]
		}
	}
	return true
}

// Flush routes all rows, waiting for room as it goes. It reports false, having dropped the rest, if the executor is stopping.
func (o *Output) Flush() bool { return o.flush(true) }

// FlushNow is Flush for a goroutine that must not wait. It may overdraw credit, so the next row waits. It does nothing within another flush.
func (o *Output) FlushNow() {
	if o.Eager {
		return
	} else if o.flush(false); o.x.tight {
		o.rowLimit = 1
	}
}

func (o *Output) flush(mayWait bool) (sent bool) {
	if o.flushing || o.count == 0 && !o.due {
		return !o.dropped
	}
	if o.closeRun(); o.Stepped() {
		o.undoTo = -1
	} else {
		o.undoTo = 0
	}
	o.flushing, o.whole, sent = true, true, !o.dropped
	limit := maxStagedRows
	if len(o.segments) == 0 { // all were taken back
		limit = 1
	}
	for i, s := range o.segments {
		runs := o.runs[s.firstRun:]
		if i+1 < len(o.segments) {
			runs = o.runs[s.firstRun:o.segments[i+1].firstRun]
		}
		sent = sent && o.send(s, runs, mayWait)
		limit = min(limit, s.Stream.room())
	}
	for _, s := range o.segments {
		s.Rows.Truncate(0)
		s.Stream.clearChoices()
	}
	if o.rowLimit, o.byteLimit = limit, maxStagedBytes; o.Eager {
		o.rowLimit = 1
	}
	o.flushed, o.count, o.bytes = o.flushed+uint64(o.count), 0, 0
	o.manyTags, o.mixed, o.hasIDs = false, false, false
	o.runs, o.segments, o.flushing, o.due, o.dropped = o.runs[:0], o.segments[:0], false, false, !sent
	return sent
}

// send routes a segment in pieces that the stream has room for, so a sender overdraws by less than a batch.
func (o *Output) send(s segment, runs []Staged, mayWait bool) bool {
	for row := s.firstRow; len(runs) > 0; {
		if mayWait && !o.x.awaitRoom() {
			return false
		}
		p := piece{rows: s.Rows, from: row, manyTags: o.manyTags, mixed: o.mixed}
		if o.bytes < 2*maxStagedBytes {
			p.rowBytes = o.bytes/o.count + 1
		}
		p.runs, runs, p.to = o.cut(runs, s.Stream.room())
		p.to += row
		if s.Stream.route(&p); o.x.Stopping() {
			return false // a fused consumer may have dropped rows
		}
		if o.last, row = s.Stream, p.to; o.Sent != nil && (o.hasIDs || !s.Stream.allFused) {
			o.Sent(p.runs)
		}
		o.x.sealFull()
	}
	return true
}

// cut returns the first runs, with at most that many rows. A run that is split keeps its ids for its last part.
func (o *Output) cut(runs []Staged, most int) (head, rest []Staged, rows int) {
	if len(o.segments) == 1 && o.count <= most && o.whole {
		return runs, nil, o.count
	}
	o.whole = false
	start := 0 // of the tags of the run in hand
	for i := range runs {
		switch count := runs[i].Count; {
		case count == 0:
			continue
		case rows == most:
			return runs[:start], runs[start:], rows
		case rows+count > most:
			o.piece = append(o.piece[:0], runs[:i+1]...)
			o.piece[i].Count, o.piece[i].IDs = most-rows, 0
			runs[i].Count -= most - rows
			return o.piece, runs[start:], most
		default:
			rows, start = rows+count, i+1
		}
	}
	return runs, nil, rows
}

// SentTo flushes, and returns the tasks that the last row went to.
func (o *Output) SentTo() []int {
	if o.Flush(); o.last == nil {
		return nil
	}
	return slices.Clone(o.last.lastTasks())
}

// SetEager sets Eager.
func (o *Output) SetEager(eager bool) {
	if o.Eager = eager; eager {
		o.rowLimit = 1
	}
}
