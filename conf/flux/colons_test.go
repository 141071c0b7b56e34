package flux

import (
	"fmt"
	"testing"
)

func TestAColonWithoutASpaceIsPartOfAListsItem(t *testing.T) {
	v := (&reading{}).parse("", `{with: {brokers: [localhost:9092, 10.0.0.1:9092 , a:b:1, "c:2", 12:30], pairs: [a: 1], size:10s}}`).Get("with")
	if got := fmt.Sprint(v.Config()); got != "map[brokers:[localhost:9092 10.0.0.1:9092 a:b:1 c:2 12:30] pairs:[map[a:1]] size:10s]" || v.doc.err() != nil {
		t.Error(got, v.doc.err())
	}
}
