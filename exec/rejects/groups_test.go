package rejects

import (
	"fmt"
	"testing"
)

func TestCausesThatDifferOnlyInValuesAreOneGroup(t *testing.T) {
	var stored []Summary
	for _, cause := range []string{
		`field "price": "a \" b" is not a number`, `field "price": "x" is not a number`, `field "price": "y" is not a number`, `field "tax": "x" is not a number`,
		"in `n > 3`: order u-17 can't be paid (status 402)", "in `n > 3`: order u-9 can't be paid (status 402)", "in `n > 4`: order u-9 can't be paid (status 402)", `an open " quote\`, "",
	} {
		stored = append(stored, Summary{Component: "a", Cause: cause})
	}
	stored = append(stored, Summary{Component: "b"})
	got := ""
	for _, g := range Groups(stored) {
		got += fmt.Sprintln(g.Count, g.Component, g.Cause)
		if picked, err := (Selection{Group: g.ID}).Among(stored); err != nil || len(picked) != g.Count {
			t.Errorf("%+v selects %v, %v", g, picked, err)
		}
	}
	want := "3 a field \"price\": … is not a number\n2 a in `n > 3`: order … can't be paid (status 402)\n1 a field \"tax\": \"x\" is not a number\n" +
		"1 a in `n > 4`: order u-9 can't be paid (status 402)\n1 a an open \" quote\\\n1 a \n1 b \n"
	if got != want {
		t.Errorf("the groups are:\n%s", got)
	}
}
