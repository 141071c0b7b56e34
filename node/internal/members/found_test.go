package members

import "testing"

func TestChoose(t *testing.T) {
	founder := func(node string) greeting { return greeting{Node: node, Decided: true, Founder: true} }
	for _, c := range []struct {
		name     string
		answers  []greeting
		complete bool
		cluster  string
		settled  bool
	}{
		{"the lowest founder founds", []greeting{founder("c"), founder("b")}, true, "", true},
		{"another is lower", []greeting{founder("a"), founder("b")}, true, "", false},
		{"a lower node only ever joins", []greeting{{Node: "a", Decided: true}, founder("b")}, true, "", true},
		{"a lower node may yet be a founder", []greeting{{Node: "a"}, founder("b")}, true, "", false},
		{"a silent node may have state", []greeting{{}, founder("b")}, false, "", false},
		{"not on its own list", []greeting{{Node: "c", Decided: true}}, true, "", false},
		{"a wiped founder joins", []greeting{founder("b"), {}, {Node: "c", Cluster: "x"}}, false, "x", true},
	} {
		if cluster, settled := choose("b", c.answers, c.complete); cluster != c.cluster || settled != c.settled {
			t.Errorf("%s: got %q, %v", c.name, cluster, settled)
		}
	}
}
