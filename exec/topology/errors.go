package topology

import "github.com/gale/gale/exec/internal/task"

// Reject marks an error as one that the tuple would meet however often it was replayed, such as a line
// that does not parse. The tuple is set aside with the cause, and its tree goes on. Reject(nil) is nil.
func Reject(err error) error {
	if err == nil {
		return nil
	}
	return &task.RejectError{Err: err}
}

// Unavailable marks an error as no fault of the tuple: an outage, a wrong password, a missing column.
// The same call is made again, with back-off, for as long as it takes, and no time-out runs meanwhile.
// Unavailable(nil) is nil.
func Unavailable(err error) error {
	if err == nil {
		return nil
	}
	return &task.UnavailableError{Err: err}
}
