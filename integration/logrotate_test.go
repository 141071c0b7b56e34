package integration

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// rotations has logrotate's directives for each log, by the name of its folder.
var rotations = map[string]string{
	"create":        "create",
	"copytruncate":  "copytruncate",
	"copy":          "copy;compress",
	"renamecopy":    "renamecopy;create",
	"compress":      "create;compress",
	"delaycompress": "create;compress;delaycompress",
	"xz":            "copytruncate;compress;compresscmd xz;compressext .xz",
	"dateext":       "create;compress;dateext;dateformat -%Y%m%d-%s",
	"extension":     "create;compress;extension .log",
	"datedcopy":     "copytruncate;extension .log;dateext;dateformat _%s",
	"addextension":  "copytruncate;addextension .old;start 0",
	"olddir":        "copytruncate;compress;olddir old;createolddir",
	"besidedir":     "create;compress;olddir ../archive;createolddir",
}

func TestLogsComeWholeAndInOrderThroughLogrotate(t *testing.T) {
	t.Parallel()
	galeBinary(t)
	tools, err := installServers()
	check(t, err)
	libraries, _ := filepath.Glob(tools + "/debian/usr/lib/*-linux-gnu")
	env := []string{inPath(tools + "/debian/usr/sbin:/usr/sbin"), "LD_LIBRARY_PATH=" + strings.Join(libraries, ":")}
	for _, pattern := range []string{"app.log", "app*"} {
		t.Run(pattern, func(t *testing.T) {
			t.Parallel()
			f := newLocalFolder(t, "")
			spouts, bolts, streams, config := "spouts:\n", "bolts:\n", "streams:\n", ""
			for name, directives := range rotations {
				log := f.path(name + "/logs/app.log")
				check(t, os.MkdirAll(filepath.Dir(log), 0o700))
				writeFile(t, log, "")
				spouts += fmt.Sprintf("  - {id: %s, type: file, with: {paths: '%s/%s', follow: '${ENV-FOLLOW}'}}\n", name, filepath.Dir(log), pattern)
				bolts += fmt.Sprintf("  - {id: %s-out, type: file, with: {path: '%s'}}\n", name, f.path(name+".jsonl"))
				streams += fmt.Sprintf("  - {from: %s, to: %[1]s-out}\n", name)
				config += fmt.Sprintf("%s {\nrotate 9\n%s\n}\n", log, strings.ReplaceAll(directives, ";", "\n"))
			}
			writeFile(t, f.file, spouts+bolts+streams)
			writeFile(t, f.path("logrotate.conf"), config)
			written := 0
			write := func() {
				text := strings.TrimPrefix(numberedLines(written+400), numberedLines(written))
				for name := range rotations {
					appendTo(t, f.path(name+"/logs/app.log"), text)
				}
				written += 400
			}
			rotateTwice := func() {
				for range 2 {
					write()
					// A name with the time in it must differ from the last.
					shell(t, f.dir, env, `logrotate --force --state state logrotate.conf; now=$(date +%s); until (($(date +%s) > now)); do sleep 0.1; done`)
				}
				write()
			}
			whole := func() error {
				for name := range rotations {
					out, _ := os.ReadFile(f.path(name + ".jsonl")) // there may be none yet
					if got := printedLines(t, string(out[:strings.LastIndex(string(out), "\n")+1])); got != numberedLines(written) {
						return fmt.Errorf("%s gave %d lines, which are not the %d in order", name, strings.Count(got, "\n"), written)
					}
				}
				return nil
			}
			f.env = append(f.env, "FOLLOW=false")
			write()
			f.gale("run", "--data-dir", f.path("data")).ok()
			rotateTwice()
			f.gale("run", "--data-dir", f.path("data")).ok()
			check(t, whole())

			f.env = append(f.env, "FOLLOW=true")
			_, interrupt := f.watch("--data-dir", f.path("data"))
			write()
			eventually(t, whole)
			rotateTwice()
			eventually(t, whole)
			interrupt()

			f.env = append(f.env, "FOLLOW=false")
			f.gale("run", "--data-dir", f.path("data")).ok()
			check(t, whole())
			if rejected, err := os.ReadFile(f.path("data/rejected.jsonl")); err == nil {
				t.Errorf("rejected: %s", rejected)
			}
		})
	}
}
