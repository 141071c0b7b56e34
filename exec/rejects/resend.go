package rejects

// A chunk is what workers are given to resend at one time. One record alone may be larger.
const chunkRecords, chunkBytes = 512, 1 << 20

// NextChunk splits off as many rejected tuples as workers are given to resend at one time.
func NextChunk(tuples []Record) (chunk, rest []Record) {
	n := 0
	for size := 0; n < min(len(tuples), chunkRecords); n++ {
		if size += len(tuples[n].Encoded) + len(tuples[n].Cause); size > chunkBytes && n > 0 {
			break
		}
	}
	return tuples[:n], tuples[n:]
}

// Resent says what became of the rejected tuples that were to be sent through again.
type Resent struct {
	Total int `json:"total"`
	// Done counts those that went through.
	Done int `json:"done"`
	// RejectedAgain counts those that their bolt set aside once more. Each is stored anew, with a new id.
	RejectedAgain int `json:"rejected_again"`
	// Refused counts those that cannot be sent, by the reason. They stay stored, as do any that are in no count.
	Refused map[string]int `json:"refused,omitempty"`
}

// NoteRejectedAgain corrects the count for n tuples that were noted as done.
func (r *Resent) NoteRejectedAgain(n int) { r.Done, r.RejectedAgain = r.Done-n, r.RejectedAgain+n }

// Note counts one outcome of a worker's report.
func (r *Resent) Note(outcome string) {
	if outcome == "" {
		r.Done++
		return
	}
	if r.Refused == nil {
		r.Refused = map[string]int{}
	}
	r.Refused[outcome]++
}
