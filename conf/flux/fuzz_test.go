package flux_test

import "testing"

func FuzzAnyFileGivesADescriptionOrAnError(f *testing.F) {
	f.Add(twoComponents+"streams: [{from: a, to: b, grouping: {type: FIELDS, args: [x]}}]\nconfig: {k: &a [\"${p}\", ${ENV-N}], l: *a, <<: {m: 1}}\n", "p=\\u00e9")
	f.Fuzz(func(t *testing.T, text, properties string) {
		if file, err := read(t, text, properties); file == nil && err == nil {
			t.Fatal("there is neither")
		}
	})
}
