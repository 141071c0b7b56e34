package tuple

import "github.com/gale/gale/exec/internal/view"

// Positions returns those of the key's fields. The caller must not change them.
func (k *Key) Positions() []int { return k.positions }

// OfCells is Of for a row of columns, which are those at the key's Positions.
func (k *Key) OfCells(columns []*Column, row int) string {
	k.scratch = k.scratch[:0]
	for _, c := range columns {
		switch cell := c.Cells[row]; {
		case k.matching && cell == IntCell:
			k.scratch = appendMatchingInt(k.scratch, c.Int(row))
		case k.matching:
			k.scratch = appendMatching(k.scratch, c.Value(row))
		case cell.IsText():
			k.scratch = appendString(k.scratch, c.texts[row])
		case cell == FloatCell || cell == EncodedCell:
			k.scratch = appendCanonical(k.scratch, c.Value(row))
		default:
			k.scratch = c.Append(k.scratch, row)
		}
	}
	return view.String(k.scratch)
}

// HashCells is Hash for what OfCells takes.
func (k *Key) HashCells(columns []*Column, row int) uint64 {
	if len(columns) == 1 && !k.matching && columns[0].Cells[row].IsText() {
		return HashText(columns[0].texts[row])
	}
	return hashOfKey(k.OfCells(columns, row))
}
