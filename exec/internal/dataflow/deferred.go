package dataflow

import "slices"

// Defer lets the operator say later which sequence each row has, so long as they have the present tag's source and go to the buffer of the last.
// Before anything needs to know, catchUp is called. That gives all but the last few rows their runs by AddRuns, and then calls Resume.
func (o *Output) Defer(catchUp func()) {
	if o.closeRun(); len(o.segments) > 0 {
		o.open = o.segments[len(o.segments)-1].Buffer
		o.noteTags()
	}
	o.deferred = catchUp
}

// AddRuns gives deferred rows the tags of the inputs that they came of, and returns how many of those runs had any. The inputs begin
// at a row of a batch with a seed, or 0 if their ids are of no use. Starts has, for each row of that, how many were staged when it began.
func (o *Output) AddRuns(inputs []Run, starts []int32, row int, seed uint64) (added int) {
	if o.open == nil || int(starts[row]) == o.count {
		return 0
	}
	had := len(o.runs)
	o.runs = slices.Grow(o.runs, len(inputs))
	if room := o.runs[had : had+len(inputs)]; seed == 0 {
		added = inherit(room, inputs, starts[row:])
	} else {
		added, o.hasIDs = inheritWithIDs(room, inputs, starts, row, seed), true
	}
	o.runs = o.runs[:had+added]
	return added
}

//go:noinline
func inherit(to []Staged, inputs []Run, starts []int32) (count int) {
	row, before := 0, starts[0]
	for i := range inputs {
		row += int(inputs[i].Count)
		run, staged := &to[count], starts[row]
		run.Tag, run.Count, run.IDs = inputs[i].Tag, int(staged-before), 0
		count, before = count+one(staged != before), staged
	}
	return count
}

//go:noinline
func inheritWithIDs(to []Staged, inputs []Run, starts []int32, row int, seed uint64) (count int) {
	before, mark := starts[row], boundary(seed, row)
	for i := range inputs {
		row += int(inputs[i].Count)
		run, staged, next := &to[count], starts[row], boundary(seed, row)
		run.Tag, run.Count, run.IDs = inputs[i].Tag, int(staged-before), mark^next
		count, before, mark = count+one(staged != before), staged, next
	}
	return count
}

// Resume ends Defer. The rows after that many have the present tag.
func (o *Output) Resume(from int) {
	if o.deferred, o.runStart = nil, from; o.count > from {
		o.runs = append(o.runs, Staged{Tag: o.tags[0]})
	} else {
		o.open = nil
	}
}
