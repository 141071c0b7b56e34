package file

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"
)

func TestEachCompressorsFilesAreRead(t *testing.T) {
	text, lines := numbered(1, 20_000)
	byProgram := func(name string) func(string) string {
		return func(text string) string {
			cmd := exec.CommandContext(t.Context(), name)
			cmd.Stdin = strings.NewReader(text)
			packed, err := cmd.Output()
			if err != nil {
				t.Fatal(err)
			}
			return string(packed)
		}
	}
	encoder, _ := zstd.NewWriter(nil)
	for name, pack := range map[string]func(string) string{
		"xz": byProgram("xz"), "bzip2": byProgram("bzip2"), "gzip": zipped, "zstd": func(text string) string { return string(encoder.EncodeAll([]byte(text), nil)) },
	} {
		t.Run(name, func(t *testing.T) {
			if testing.Short() && (name == "xz" || name == "bzip2") {
				t.Skip("it needs a program")
			}
			r := newRig(t)
			r.write("a", pack(text)+pack("last"))
			r.write("b", pack("\xff\xfe\xe9\x00\n\x00"))
			r.start(false, "a").take(lines[15_000])
			r.start(false, "a", "b").expect(append(lines[15_000:len(lines):len(lines)], "last", "é")...)

			whole := pack(text)
			r.write("c", whole[:len(whole)/2])
			if got := r.start(false, "c").take(); !strings.HasPrefix(got[len(got)-1], "!the rest of c cannot be unpacked") {
				t.Errorf("a file that was cut short ends in %q", got[len(got)-1])
			}
		})
	}
}
