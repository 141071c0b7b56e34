package wire

import (
	"strconv"
	"time"

	"github.com/gale/gale/exec/tuple"
)

// TimerID is the id with which a child settles a timer. Only one is open at a time.
const TimerID = `"-2"`

// Save asks for all state back.
const Save = `{"id":"0","comp":null,"stream":"__save","task":-1,"tuple":[]}` + End

// Resume ends the giving back of inputs that follows a failure.
const Resume = `{"id":"0","comp":null,"stream":"__resume","task":-1,"tuple":[]}` + End

// WithUndo asks the child to be ready to undo the last message's input however large its state. With always, it does so even if that passes.
func WithUndo(buf []byte, always bool) []byte {
	if always {
		return append(reopened(buf), `,"undo":"always"}`+End...)
	}
	return append(reopened(buf), `,"undo":"failure"}`+End...)
}

// WithCheck asks the child to fail the last message's input if that leaves something in the state that cannot be stored.
func WithCheck(buf []byte) []byte { return append(reopened(buf), `,"check":true}`+End...) }

// WithOwner adds to the last message the number by which its key is known beyond the transaction.
func WithOwner(buf []byte, number uint64) []byte {
	return append(strconv.AppendUint(append(reopened(buf), `,"owner":`...), number, 10), "}"+End...)
}

// AppendTimer appends a timer that has fired, as an input whose values are its key's.
func (e Encoder) AppendTimer(buf []byte, at time.Time, key tuple.Tuple) ([]byte, error) {
	start := len(buf)
	buf = append(buf, `{"id":`+TimerID+`,"comp":"__system","stream":"__timer","task":-1,"at":`...)
	return e.appendValues(strconv.AppendInt(buf, at.UnixMilli(), 10), start, key)
}

func reopened(buf []byte) []byte { return buf[:len(buf)-len("}"+End)] }

// WithKey adds the number of a key to the last message.
func WithKey(buf []byte, number int) []byte {
	return append(strconv.AppendInt(append(reopened(buf), `,"key":`...), int64(number), 10), "}"+End...)
}

// AppendResume is Resume for one key.
func AppendResume(buf []byte, key int) []byte { return WithKey(append(buf, Resume...), key) }
