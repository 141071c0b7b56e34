package wire

import (
	"strings"
	"testing"
)

func FuzzAnyOutputIsCutIntoFramesAndRead(f *testing.F) {
	f.Add("printed {\n" + `{"command":"emit","anchors":["1"],"task":2,"tuple":[-1.5e3,"\ud83d\ude00\n",{"a":[null,true]}]}` + "\r\nend\r\n{\"pid\":1}\nend\nrest")
	f.Fuzz(func(t *testing.T, output string) {
		var m Message
		for frames := output[:Whole([]byte(output), 0)]; frames != ""; {
			frame, rest := Cut(frames)
			if len(rest) >= len(frames) {
				t.Fatalf("nothing was cut from %q", frames)
			}
			frames = rest
			if stray, err := m.Parse(frame); err == nil && m.Command != "" && !strings.HasPrefix(frame, stray) {
				t.Fatalf("%q was not printed in %q", stray, frame)
			}
		}
	})
}
