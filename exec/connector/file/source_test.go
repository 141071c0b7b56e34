package file

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"
)

// rig drives a source in a folder of its own, on a clock that it moves itself.
type rig struct {
	*source
	t       *testing.T
	now     time.Time
	saved   map[string][]byte
	emitted uint64
}

func newRig(t *testing.T) *rig {
	t.Chdir(t.TempDir())
	return &rig{t: t, now: time.Now().Add(time.Hour), saved: map[string][]byte{}}
}

func (r *rig) must(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

func (r *rig) stop() {
	if r.source != nil {
		r.commit()
		r.files.close()
		r.source = nil
	}
}

func (r *rig) start(follow bool, patterns ...string) *rig {
	r.stop()
	r.source, r.emitted = &source{files: fileSet{patterns: patterns, follow: follow, scope: "n:", tasks: 1}, warn: r.must}, 0
	r.must(errors.Join(r.files.load(r.saved), r.files.start(r.now, nil)))
	r.t.Cleanup(r.files.close)
	return r
}

// read keeps the real clock out: the source would rest for many times as long as its look took on that.
func (r *rig) read(now time.Time) error {
	err := r.source.read(now)
	r.nextPoll = now.Add(min(r.nextPoll.Sub(now), pollEvery))
	r.nextScan = now.Add(min(r.nextScan.Sub(now), scanEvery))
	return err
}

// take reads for a simulated 2 s, acks all but the lines in unacked, and returns them all.
func (r *rig) take(unacked ...string) (lines []string) {
	r.t.Helper()
	for range 200 {
		r.now = r.now.Add(pollEvery)
		if err := r.read(r.now); !errors.Is(err, io.EOF) {
			r.must(err)
		}
		for ; r.emitted < r.window.next; r.emitted++ {
			if l := r.window.line(r.emitted); l != nil {
				text, _ := r.content(l)
				if l.flaw != nil {
					text = "!" + l.flaw.cause.Error()
				}
				if lines = append(lines, text); !slices.Contains(unacked, text) {
					r.window.ack(r.emitted)
				}
			}
		}
	}
	return lines
}

func (r *rig) expect(want ...string) {
	r.t.Helper()
	if got := r.take(); !slices.Equal(got, want) {
		r.t.Fatalf("got %d lines %.200q, want %.200q", len(got), got[:min(len(got), 10)], want[:min(len(want), 10)])
	}
}

func (r *rig) write(name, text string) { r.must(os.WriteFile(name, []byte(text), 0o600)) }

func (r *rig) append(name, text string) {
	f, err := os.OpenFile(name, os.O_APPEND|os.O_WRONLY|os.O_CREATE, 0o600)
	r.must(err)
	_, err = f.WriteString(text)
	r.must(errors.Join(err, f.Close()))
}

func zipped(text string) string {
	var out bytes.Buffer
	w := gzip.NewWriter(&out)
	_, _ = io.WriteString(w, text)
	_ = w.Close()
	return out.String()
}

func numbered(from, to int) (text string, lines []string) {
	for n := from; n <= to; n++ {
		lines = append(lines, fmt.Sprintf("line number %d", n))
	}
	return strings.Join(lines, "\n") + "\n", lines
}

func TestEveryFormOfFileIsReadOnce(t *testing.T) {
	many, manyLines := numbered(1, 20_000)
	longest := strings.Repeat("x", MaxLine)
	tooLong := func(n int) string { return fmt.Sprintf("!the line has %d bytes, more than the limit of 1 MiB", n) }
	for name, c := range map[string]struct {
		content string
		want    []string
	}{
		"empty":              {"", nil},
		"only a mark":        {"\uFEFF", nil},
		"line ends":          {"\uFEFFa\r\n\nb\nc", []string{"a", "", "b", "c"}},
		"CR alone":           {"a\r\rb\r", []string{"a", "", "b"}},
		"many, CR":           {strings.ReplaceAll(many, "\n", "\r"), manyLines},
		"CRLF cut by a read": {longest[:readSize-1] + "\r\nb\r\n", []string{longest[:readSize-1], "b"}},
		"UTF-16":             {"\xff\xfea\x00\r\x00\n\x00\xe9\x00", []string{"a", "é"}},
		"many":               {many, manyLines},
		"gzip":               {zipped(many) + zipped("last"), append(slices.Clone(manyLines), "last")},
		"long":               {longest + "\r\n" + longest + "x\n" + longest + longest + "\nb\n", []string{longest, tooLong(MaxLine + 2), tooLong(2*MaxLine + 1), "b"}},
		"long last, gzip":    {zipped("a\n" + longest + longest), []string{"a", tooLong(2 * MaxLine)}},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			r.write("a[1].log", c.content)
			r.start(false, "a[1].log", "*.log").expect(c.want...)
			if err := r.read(r.now); !errors.Is(err, io.EOF) {
				t.Errorf("after the last line: %v", err)
			}
			r.start(false, "*.log").expect()
		})
	}
}

func TestACutOffGzipIsReportedOnce(t *testing.T) {
	r := newRig(t)
	whole := zipped("a\nb\n")
	r.write("a.gz", whole[:len(whole)-4])
	const report = "!the rest of a.gz cannot be unpacked: unexpected EOF"
	r.start(false, "a.gz").take(report)
	r.start(false, "a.gz").expect(report)
	r.start(false, "a.gz").expect()
	r.write("a.gz", whole[:len(whole)-2])
	r.start(false, "a.gz").expect(report)
	r.write("a.gz", whole+zipped("c\n"))
	r.start(false, "a.gz").expect("c")
}

func TestOtherArchivesAreNamedAndNotReadAsText(t *testing.T) {
	for kind, start := range map[string]string{"lz4": "\x04\x22\x4d\x18", "zip or .xlsx": "PK\x03\x04"} {
		r := newRig(t)
		r.write("a", start+"\n\x01\n")
		r.write("b", "BZh is text\n")
		r.start(false, "*").expect("!the rest of a cannot be unpacked: its format is "+kind+", and gale unpacks only gzip, zstd, bzip2 and xz", "BZh is text")
		r.start(false, "*").expect()
	}
}

func TestJoinedFilesLoseEveryByteOrderMark(t *testing.T) {
	r := newRig(t)
	r.write("a", "\uFEFFone\r\n\uFEFFtwo\r\n")
	r.start(false, "a").expect("one", "two")
}

func TestThePositionStaysAtTheOldestUnackedLine(t *testing.T) {
	text, lines := numbered(1, 10_000)
	for _, content := range []string{text, zipped(text)} {
		for _, stuck := range []int{0, 3, 9000} {
			r := newRig(t)
			r.write("a.log", content)
			r.start(false, "a.log").take(lines[stuck])
			r.start(false, "a.log").expect(lines[stuck:]...)
		}
	}
}

func TestALateLineEndIsNoLine(t *testing.T) {
	r := newRig(t)
	r.write("a.log", "a")
	r.start(false, "a.log").expect("a")
	r.append("a.log", "\nb\n")
	r.start(false, "a.log").expect("b")
}

func TestRecordsOfSeveralLines(t *testing.T) {
	r := newRig(t)
	var want []string
	for n := range 10_000 {
		want = append(want, fmt.Sprintf("error %d\n  at a\n\n  at b", n))
	}
	r.write("a.log", strings.ReplaceAll(strings.Join(want, "\n"), "\n", "\r\n"))
	r.start(false, "a.log").recordStart = regexp.MustCompile(`^\S`)
	r.expect(want...)

	r.write("b.log", "one\n 1\ntwo\n")
	r.must(os.Chtimes("b.log", r.now, r.now))
	r.start(true, "b.log").recordStart = regexp.MustCompile(`^\S`)
	r.must(errors.Join(r.read(r.now), r.read(r.now)))
	if r.window.next != 1 {
		t.Fatalf("%d records were read while the second could still grow", r.window.next)
	}
	r.append("b.log", " 2\n")
	r.expect("one\n 1", "two\n 2")
}

func TestFollowWaitsForWholeLinesAndNewFiles(t *testing.T) {
	r := newRig(t).start(true, "*.log")
	r.expect()
	r.append("a.log", "one\ntw")
	r.expect("one")
	r.append("a.log", "o\n")
	r.expect("two")
	r.write("b.log", "one\ntwo\n")
	r.expect("one", "two")
}

func TestSkipToEndKeepsAHalfWrittenLine(t *testing.T) {
	r := newRig(t)
	old, _ := numbered(1, 100_000)
	r.write("a.log", old+"ne")
	found, err := new(finder).find([]string{"a.log"}, true, nil)
	r.append("a.log", "w\n")
	r.must(errors.Join(err, r.start(true, "a.log").skip(found)))
	r.start(true, "a.log").expect("new")
}

func TestRotationLosesAndRepeatsNothing(t *testing.T) {
	const old = "one\ntwo\n"
	rename := func(r *rig) {
		r.must(os.Rename("a.log", "a.log.1"))
		r.append("a.log.1", "late\n")
		r.write("a.log", "new\n")
	}
	for name, c := range map[string]struct {
		pattern string
		rotate  func(*rig)
		want    []string
	}{
		"rename":                 {"a.log*", rename, []string{"late", "new"}},
		"rename out of reach":    {"a.log", rename, []string{"late", "new"}},
		"rename, then same text": {"a.log*", func(r *rig) { r.must(os.Rename("a.log", "a.log.1")); r.write("a.log", old) }, []string{"one", "two"}},
		"truncate":               {"a.log", func(r *rig) { r.write("a.log", "x\n") }, []string{"x"}},
		"longer, begins alike":   {"a.log", func(r *rig) { r.write("a.log", "one\nTWO\nx\n") }, []string{"TWO", "one", "x"}},
		"remove and make":        {"a.log", func(r *rig) { r.must(os.Remove("a.log")); r.write("a.log", "a longer line\n") }, []string{"a longer line"}},
		"same text, other name":  {"*.log", func(r *rig) { r.must(os.Remove("a.log")); r.write("b.log", old) }, []string{"one", "two"}},
		"saved by an editor":     {"a.log", func(r *rig) { r.write("tmp", old+"x\n"); r.must(os.Rename("tmp", "a.log")) }, []string{"x"}},
		"copy and truncate":      {"a.log*", func(r *rig) { r.write("a.log.1", old+"late\n"); r.write("a.log", "new\n") }, []string{"late", "new"}},
		"compress":               {"a.log*", func(r *rig) { r.write("a.log.1.gz", zipped(old+"late\n")); r.must(os.Remove("a.log")) }, []string{"late"}},
	} {
		for _, down := range []bool{false, true} {
			t.Run(fmt.Sprintf("%s/down=%v", name, down), func(t *testing.T) {
				r := newRig(t)
				r.write("a.log", old)
				r.start(true, c.pattern).expect("one", "two")
				if down {
					r.stop()
				}
				if c.rotate(r); down {
					r.start(true, c.pattern)
				}
				r.now = r.now.Add(scanEvery)
				if got := slices.Sorted(slices.Values(r.take())); !slices.Equal(got, c.want) {
					t.Fatalf("got %q, want %q", got, c.want)
				}
				r.start(true, c.pattern).expect()
			})
		}
	}
}

func TestAFileThatIsGoneIsClosedAndInTimeForgotten(t *testing.T) {
	r := newRig(t)
	r.write("a.log", "one\nunended")
	r.start(true, "a.log").expect("one")
	r.must(os.Remove("a.log"))
	r.expect()
	r.now = r.now.Add(lingerTime)
	r.expect("unended")
	r.now = r.now.Add(forgetTime)
	r.expect()
	if r.stop(); len(r.saved) > 0 {
		t.Errorf("still saved: %s", r.saved)
	}
}

func TestEachFileAndItsRotationsBelongToOneTask(t *testing.T) {
	busy := map[int]bool{}
	for n := range 50 {
		owners, path := 0, fmt.Sprintf("/logs/app%d.log", n)
		for index := range 4 {
			if s := (fileSet{index: index, tasks: 4}); s.owns(path) && s.owns(path+".2.gz") {
				owners, busy[index] = owners+1, true
			}
		}
		if owners != 1 {
			t.Errorf("%s has %d owners", path, owners)
		}
	}
	if len(busy) != 4 {
		t.Errorf("only tasks %v got files", busy)
	}
}

func TestPositionsMoveWithTheWorkingFolder(t *testing.T) {
	r := newRig(t)
	r.write("a.log", "1\n")
	r.start(false, "*.log").expect("1")
	r.stop()
	old, err := os.Getwd()
	r.must(errors.Join(err, os.Rename(old, old+"-moved")))
	t.Chdir(old + "-moved")
	r.append("a.log", "2\n")
	r.start(false, "*.log").expect("2")
}

func TestAFileWhoseNameIsNotUTF8IsReadOnce(t *testing.T) {
	r := newRig(t)
	r.write("caf\xe9.log", "a\n")
	r.write("caf\xe8.log", "a\n")
	r.start(false, "*.log").expect("a", "a")
	r.start(false, "*.log").expect()
	r.append("caf\xe9.log", "b\n")
	r.must(os.Rename("caf\xe9.log", "caf\xe9.log.1"))
	r.start(false, "*.log").expect("b")
}
