package wire

import (
	"strconv"

	"github.com/gale/gale/exec/tuple"
)

// WithChange adds to the last message what its tuple does to earlier rows. After an error the buffer must be cut back to before that message.
func (e Encoder) WithChange(buf []byte, c *tuple.Change) (_ []byte, err error) {
	buf = append(append(reopened(buf), `,"change":{"identity":"`...), c.ID.String()...)
	if buf = append(buf, `","revision":`...); c.Kind == tuple.Added {
		return append(buf, `0,"revoked":false}}`+End...), nil
	}
	buf = strconv.AppendBool(append(strconv.AppendInt(buf, int64(max(c.Revision, 1)), 10), `,"revoked":`...), c.Kind == tuple.Revoked)
	if c.Retracts() {
		buf = append(buf, `,"previous":[`...)
		for _, value := range c.Previous.All() {
			if buf, err = e.appendValue(buf, value); err != nil {
				return buf, err
			}
			buf = append(buf, ',')
		}
		buf = closed(buf, ']')
	}
	return append(buf, "}}"+End...), nil
}
