package file

import (
	"os"
	"slices"
	"strings"
	"testing"
)

func TestAnEditInTheMiddleOfALargeFileIsFound(t *testing.T) {
	defer func(was int64) { verifyLimit = was }(verifyLimit)
	verifyLimit = 4096
	for _, how := range []struct{ follow, restart bool }{{false, true}, {true, true}, {true, false}} {
		r := newRig(t)
		text, lines := numbered(1, 1000)
		r.write("export", text)
		r.start(how.follow, "export").expect(lines...)
		for _, added := range []string{"only grown", "edited too"} {
			if how.restart {
				r.stop()
			}
			want := []string{added}
			if lines = append(lines, added); added == "edited too" {
				f, err := os.OpenFile("export", os.O_WRONLY, 0)
				r.must(err)
				_, err = f.WriteAt([]byte("LINE"), int64(strings.Index(text, lines[500])))
				r.must(err)
				r.must(f.Close())
				lines[500] = "LINE" + lines[500][4:]
				want = lines
			}
			if r.append("export", added+"\n"); how.restart {
				r.start(how.follow, "export")
			}
			got := r.take()
			if how.follow && len(got) == len(want)+1 { // the new line need not wait for the audit
				got = got[1:]
			}
			if !slices.Equal(got, want) {
				t.Fatalf("%+v, %s: got %d lines %.40q, want %d", how, added, len(got), got[:min(len(got), 3)], len(want))
			}
		}
		r.start(how.follow, "export").expect()
		r.stop()
	}
}
