package jvm

import (
	"encoding/binary"
	"math"
)

// The first byte of each message, as in Message.java. Numbers are varints, and texts and values have their length first.
// Down is from the worker to the JVM. A spout's messages down all have one number, and so do those up that have nothing else.
const (
	// On a task's link:
	tuplesMessage     = iota + 1 // down: flags(1) input sender count, and the values of each. Inputs count from 1
	tickMessage                  // down
	emitMessage                  // up: stream, count and tasks, count and ids of anchors or of a spout's tuple, values. An anchor of 0 is the input in execute
	ackMessage                   // either way: id
	failMessage                  // either way: id
	renewMessage                 // up: id
	syncMessage                  // down to a bolt; up, in answer to that or to deactivate: the mean nanoseconds of the inputs since the last
	grantMessage                 // down: how many emits the spout may have made in all
	activateMessage              // down
	deactivateMessage            // down
	stopMessage                  // up, once the task has closed; and down on the control link
	readyMessage                 // up, once the task has opened
	errorMessage                 // up: 0 message stack
	crashMessage                 // up: input message stack
	gaugeMessage                 // up: name value(8)
	countMessage                 // up: name value(8)
	// One of the next two covers each of a bolt's inputs, in order. No message before it is about a later input.
	passMessage // up: how many more inputs have been acked within execute
	doneMessage // up: id of an input whose execute has returned without that
	lostMessage // up: id of an input whose object is not in this JVM
	keepMessage // up: id values, with copies in place of references
	// On the control link, whose first message is the launch as JSON:
	startMessage   // down: instance task
	abandonMessage // down: instance
	localMessage   // down: count and tasks
	listMessage    // up: call instance text(prefix)
	writeMessage   // up: call instance text(key set(1) value …)
	replyMessage   // down: call text(failure key value …)
	requestMessage // down: function arguments ticket
	answerMessage  // up: ticket failed(1) text
	levelsMessage  // down: count, and the name and level of each logger
	threadsMessage // down; up, in answer: text
)

// The flags of inputs. Those that may be kept are answered with a keepMessage.
const (
	trackedFlag = 1 << iota
	keepFlag
)

// referenceMark begins a value that stands for an object in the sender's JVM, as in Tags.java. A tuple with one means nothing once it is stored.
const referenceMark = "\x0b\x89\x07"

// frame is the unread rest of some messages. The JVM's own code has written them, so a read past the end is a bug, and panics.
type frame []byte

func (f *frame) kind() byte { return f.take(1)[0] }

func (f *frame) number() uint64 {
	n, end := f.numberAt(0)
	*f = (*f)[end:]
	return n
}

// numberAt is small enough to be inlined.
func (f frame) numberAt(at int) (n uint64, end int) {
	for shift := 0; ; shift += 7 {
		b := f[at]
		if at, n = at+1, n|uint64(b&0x7f)<<(shift&63); b < 0x80 {
			return n, at
		}
	}
}

func (f *frame) take(size uint64) (part []byte) {
	part, *f = (*f)[:size], (*f)[size:]
	return part
}

func (f *frame) bytes() []byte  { return f.take(f.number()) }
func (f *frame) text() string   { return string(f.bytes()) }
func (f *frame) float() float64 { return math.Float64frombits(binary.LittleEndian.Uint64(f.take(8))) }

func appendNumbers(buf []byte, kind byte, numbers ...uint64) []byte {
	buf = append(buf, kind)
	for _, n := range numbers {
		buf = binary.AppendUvarint(buf, n)
	}
	return buf
}
