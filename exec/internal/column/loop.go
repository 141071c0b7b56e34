package column

// Loop is one task's way through the batches of one input, by column. It must do just what its bolt's Process would.
// The engine still steps from row to row, so each is acked, undone or set aside alone.
type Loop interface {
	// Begin precedes the rows of a batch, and may work on all of them at once if that has no effect.
	// It returns the frame from which rows are emitted, which is as long as the batch's.
	Begin(in *Batch) Frame
	// Row finishes one of the rows that the batch selects. They come in order, though some may be left out.
	Row(row int) Outcome
}

// Resumer is a Loop that must know when the task may have done anything else since its last row.
type Resumer interface{ Resume() }

// Outcome is what a Loop has made of a row.
type Outcome uint8

const (
	// Done means that nothing more is to be emitted for it.
	Done Outcome = iota
	// Selected means that the same row of the Loop's frame is to be emitted.
	Selected
	// Declined leaves it to Process, which alone reports errors. The Loop must have had no effect.
	Declined
)
