package file

import "time"

// auditStep is the most text that one step of an audit reads.
const auditStep = 8 << 20

// audit checks, a step at a time, that a file still has all that was read from it, where that was too much, or too soon, to check as it changed.
type audit struct {
	// sum is on its way to want. Both are zero between audits.
	sum, want checksum
	// stamp is the file's when the audit began.
	stamp  stamp
	nextAt time.Time
	// made means that one has ended.
	made bool
}

// needsAudit allows one audit of a file that is not followed, which could otherwise grow during each.
func (p *partition) needsAudit(follow bool) bool {
	return p.Doubted && p.Role == "" && (follow || !p.audit.made)
}

// stepAudit returns errRewritten if the text has changed. A file that is followed is read meanwhile, and its audit takes a small share of the time.
func (p *partition) stepAudit(now time.Time, follow bool) error {
	a, began := &p.audit, time.Now()
	if follow && (now.Before(a.nextAt) || a.want.To == 0 && !p.verifyDue(now)) {
		return nil
	} else if a.want.To == 0 {
		a.sum, a.want, a.stamp = checksum{From: p.Seen.From, To: p.Seen.From}, p.Seen, p.Stamp
	}
	to := min(a.sum.To+auditStep, a.want.To)
	a.sum, a.nextAt = p.reader.sumOn(a.sum, to), now.Add(lookingShare*time.Since(began))
	if a.sum.To == to && to < a.want.To {
		return nil
	}
	same, grown := a.sum == a.want, a.stamp != p.Stamp
	if *a = (audit{made: true}); !same {
		if p.reader.intact() && p.reader.size() >= p.Size && p.reader.failure == nil {
			p.Size = p.read.Offset // what has not been read is still there, so no loss is to be reported
		}
		return p.reader.mismatch()
	}
	p.Doubted, p.changed, p.verifiedAt, p.growths = grown, true, now, p.growths+1
	return nil
}
