package failure

import "maps"

// These are counts of transactions. Suspects are watched for in at least leastWatch, and forgotten after longestMemory with no failure.
const leastWatch, longestMemory = 16, 4096

// Case keeps one bolt's Suspects across commits. A suspect is cleared once a transaction that had it has committed.
type Case struct {
	Suspects Suspects
	// failedIn is the transaction of the latest failure. Lead is how far into its attempt that was, if it was not the first.
	failedIn, lead uint64
	reopened       bool
	// met has the transaction in which each suspect came again in this attempt.
	met map[uint64]uint64
}

// Accuse adds what a task found in a transaction of the attempt that began after a commit.
func (c *Case) Accuse(found Findings, base, number uint64) (outage bool) {
	if c.failedIn = number; c.reopened && number > base {
		c.lead = number - base
	}
	c.Suspects, outage = c.Suspects.After(found)
	return outage
}

// Reopen starts an attempt after a commit, and returns the last transaction in which to watch for the suspects.
func (c *Case) Reopen(base uint64) (watchThrough uint64) {
	c.reopened, c.met = true, map[uint64]uint64{}
	return base + leastWatch + 2*c.lead
}

// Meet notes that a suspect has come again.
func (c *Case) Meet(fingerprint, number uint64) {
	if c.reopened {
		c.met[fingerprint] = number
	}
}

// Committed clears the suspects that came through a transaction, and reports whether the case is still open.
func (c *Case) Committed(number uint64) (open bool) {
	left := maps.Clone(c.Suspects)
	for fingerprint, metIn := range c.met {
		if metIn <= number {
			delete(left, fingerprint)
			delete(c.met, fingerprint)
		}
	}
	open = (len(left) > 0 || len(c.Suspects) == 0) && number < c.failedIn+longestMemory
	c.Suspects = left
	return open
}

// MostStrikes returns those of the suspect that has had most.
func (s Suspects) MostStrikes() (most int) {
	for _, suspect := range s {
		most = max(most, suspect.Strikes)
	}
	return most
}
