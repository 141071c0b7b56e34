package csvrow

import (
	"testing"

	"github.com/gale/gale/exec/tuple"
)

func TestEveryRowThatIsTakenBackIsWrittenAsRevoked(t *testing.T) {
	row := func(n int64) tuple.Tuple {
		encoded, _ := new(tuple.Row).Int(n).Encoded()
		return tuple.New(&tuple.Schema{Fields: []string{"n"}}, 0, string(encoded))
	}
	var changes Changes
	var text []byte
	write := func(in tuple.Tuple, c tuple.Change) {
		for marked := range changes.Rows(in, c) {
			text = Table{Fields: marked.Fields()}.AppendRow(text, marked)
		}
	}
	write(row(10), tuple.Change{})
	write(row(11), tuple.Change{Kind: tuple.Replaced, Revision: 1, Previous: row(10)})
	write(row(11), tuple.Change{Kind: tuple.Revoked, Revision: 2, Previous: row(11)})
	write(row(12), tuple.Change{Kind: tuple.Replaced, Revision: 3}) // its earlier row has been revoked already
	if want := "10,0,false\n10,0,true\n11,1,false\n11,2,true\n12,3,false\n"; string(text) != want {
		t.Errorf("the rows are\n%swant\n%s", text, want)
	}
}
