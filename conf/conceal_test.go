package conf

import "testing"

func TestAValueIsConcealedHoweverAChildWritesIt(t *testing.T) {
	concealer := NewConcealer(map[string]string{"key": "first line\r\n  second line\n", "pw": `it's "<é😀>"\`, "short": "a\nb", "key2": "key2"})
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

func TestSecretsAreConcealedAndOtherWordsAndNumbersAreNot(t *testing.T) {
	source := &Source{Plain: []string{"ENV-STAGE"}, Values: map[string]string{
		"ENV-STAGE": "prod", "ENV-MAX_TOKENS": "5000", "ENV-KEYS": "3", "SECRET-PIN": "42", "SECRET-DB": "DB", "SECRET-WORD": "tram", "SECRET-JSON": "{\n}"}}
	for text, want := range map[string]string{
		"product 15000 in prod, 3 of 50001": "product 15000 in prod, 3 of 50001",
		"max=5000;":                         "max=${ENV-MAX_TOKENS};",
		"42 pin42 1420 u%3A42@h":            "${SECRET-PIN} pin${SECRET-PIN} 1420 u%3A${SECRET-PIN}@h",
		`DBMS "a\nDB" -pDB ${SECRET-DB}`:    `DBMS "a\n${SECRET-DB}" -p${SECRET-DB} ${SECRET-DB}`,
		"xtramx {}":                         "x${SECRET-WORD}x {}",
	} {
		if got := source.Conceal(text); got != want {
			t.Errorf("%q became %q, want %q", text, got, want)
		}
	}
}
