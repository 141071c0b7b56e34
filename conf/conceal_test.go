package conf

import "testing"

func TestAValueIsConcealedHoweverAChildWritesIt(t *testing.T) {
	concealer := Concealer(map[string]string{"key": "first line\r\n  second line\n", "pw": `it's "<é😀>"\`, "short": "a\nb", "key2": "key2"})
	for text, want := range map[string]string{
		"first line\r\n  second line\n":          "${key}",
		"bad: first line\r\n  second line":       "bad: ${key}",
		"second line":                            "${key}",
		`'first line\r\n  second line\n'`:        "'${key}'",
		`'it\'s "<é😀>"\\'`:                       "'${pw}'",
		`"it's \"<é😀>\"\\"`:                      `"${pw}"`,
		`"it's \"<\u00e9\ud83d\ude00>\"\\"`:      `"${pw}"`,
		`"it's \"\u003cé😀\u003e\"\\"`:            `"${pw}"`,
		"a line, a\nb and ${key2} are no secret": "a line, a\nb and ${key2} are no secret",
	} {
		if got := concealer.Replace(text); got != want {
			t.Errorf("%q became %q, want %q", text, got, want)
		}
	}
}
