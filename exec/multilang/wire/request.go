package wire

import "strconv"

// WithRequest adds the number of a request to the last message.
func WithRequest(buf []byte, number uint64) []byte {
	return append(strconv.AppendUint(append(reopened(buf), `,"request":`...), number, 10), "}"+End...)
}

// AppendComplete appends an input whose one value is a round. It says that a request has no other tuple left.
func AppendComplete(buf []byte, id uint64, round int) []byte {
	buf = strconv.AppendUint(append(buf, `{"id":"`...), id, 10)
	buf = append(buf, `","comp":"__system","stream":"__complete","task":-1,"tuple":[`...)
	return append(strconv.AppendInt(buf, int64(round), 10), "]}"+End...)
}

// Forget says that the request which is added to it has ended.
const Forget = `{"id":"0","comp":null,"stream":"__forget","task":-1,"tuple":[]}` + End
