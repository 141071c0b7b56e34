package file

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"
)

// commit saves the positions that have changed, as the end of a transaction does.
func (r *rig) commit() {
	maps.Copy(r.saved, r.files.changes())
	maps.DeleteFunc(r.saved, func(_ string, position []byte) bool { return position == nil })
}

// rollBack starts again from the last commit, in the same process.
func (r *rig) rollBack() {
	before := r.files
	r.source, r.emitted = &source{files: fileSet{patterns: before.patterns, follow: before.follow, scope: "n:", tasks: 1}, warn: r.must}, 0
	r.files.progress, r.files.maxOpen = before.progress, before.maxOpen
	r.must(errors.Join(r.files.load(r.saved), r.files.start(r.now, &before)))
	r.t.Cleanup(r.files.close)
}

// takeSome reads until it has acked some lines, and leaves the rest.
func (r *rig) takeSome(count int) (lines []string) {
	for tries := 0; len(lines) < count && tries < 30; {
		if r.emitted == r.window.next {
			r.now, tries = r.now.Add(pollEvery), tries+1
			if err := r.read(r.now); !errors.Is(err, io.EOF) {
				r.must(err)
			}
			continue
		}
		if l := r.window.line(r.emitted); l != nil {
			text, _ := r.content(l)
			if l.flaw != nil {
				text = "!" + l.flaw.cause.Error()
			}
			lines = append(lines, text)
			r.window.ack(r.emitted)
		}
		r.emitted++
	}
	return lines
}

// rotator writes numbered lines to logs/app.log, and rotates it in one of the ways that logrotate has.
type rotator struct {
	*rig
	method, naming, folder string
	compress, delay        bool
	// simulated gives files their times from the rig's clock. Otherwise many have the same.
	simulated bool
	rotated   []string // oldest first
	lines     []string
	// meanwhile is called between the steps of a rotation.
	meanwhile func()
}

const rotatedLog = "logs/app.log"

func (o *rotator) touch(name string) {
	if o.now = o.now.Add(time.Millisecond); o.simulated {
		o.must(os.Chtimes(name, o.now, o.now))
	}
}

func (o *rotator) log(count int) {
	text, lines := numbered(len(o.lines)+1, len(o.lines)+count)
	o.append(rotatedLog, text)
	o.touch(rotatedLog)
	o.lines = append(o.lines, lines...)
}

func (o *rotator) name(age int) string {
	date := 20260101 + len(o.rotated) - age
	return filepath.Join(o.folder, map[string]string{
		"number": fmt.Sprint("app.log.", age), "dateext": fmt.Sprint("app.log-", date), "addextension": fmt.Sprint("app.log.", age, ".old"),
		"extension": fmt.Sprint("app.", age, ".log"), "dated extension": fmt.Sprint("app-", date, ".log"),
	}[o.naming])
}

func (o *rotator) copy(from, to string, change func(string) string) {
	text, err := os.ReadFile(from)
	o.must(err)
	o.write(to, change(string(text)))
	o.touch(to)
}

func (o *rotator) rotate() {
	o.rotated = append(o.rotated, o.name(0))
	for i, old := range o.rotated[:len(o.rotated)-1] {
		o.rotated[i] = o.name(len(o.rotated)-i) + strings.TrimPrefix(old, withoutPacking(old))
		o.must(os.Rename(old, o.rotated[i]))
	}
	newest, packed := o.name(1), len(o.rotated)-1
	o.rotated[packed] = newest
	switch o.method {
	case "create":
		o.must(os.Rename(rotatedLog, newest))
	case "renamecopy":
		o.must(os.Rename(rotatedLog, rotatedLog+".tmp"))
		o.copy(rotatedLog+".tmp", newest, strings.Clone)
		o.must(os.Remove(rotatedLog + ".tmp"))
	default:
		o.copy(rotatedLog, newest, strings.Clone)
	}
	if o.meanwhile(); o.method != "copy" {
		o.write(rotatedLog, "")
		o.touch(rotatedLog)
	}
	if o.delay {
		packed--
	}
	if o.compress && packed >= 0 {
		plain := o.rotated[packed]
		info, err := os.Stat(plain)
		o.must(err)
		o.rotated[packed] += ".gz"
		o.meanwhile()
		o.copy(plain, plain+".gz", func(text string) string { whole := zipped(text); return whole[:len(whole)/2] })
		o.meanwhile()
		o.copy(plain, plain+".gz", zipped)
		o.meanwhile()
		o.must(os.Chtimes(plain+".gz", info.ModTime(), info.ModTime()))
		o.meanwhile()
		o.must(os.Remove(plain))
	}
}

func pick[T any](random *rand.Rand, among ...T) T { return among[random.IntN(len(among))] }

// rotationSeeds has some that each show a rare kind of fault, after as many others as SEEDS says.
func rotationSeeds() (seeds []uint64) {
	count, err := strconv.ParseUint(os.Getenv("SEEDS"), 10, 64)
	if err != nil {
		count = map[bool]uint64{true: 60, false: 200}[testing.Short()]
	}
	for seed := range count {
		seeds = append(seeds, seed)
	}
	return append(seeds, 517, 573, 714, 991)
}

func TestEachLineComesOnceThroughRotationsStopsAndRollbacks(t *testing.T) {
	for _, seed := range rotationSeeds() {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			random := rand.New(rand.NewPCG(seed, 0))
			o := &rotator{rig: newRig(t), method: pick(random, "create", "copytruncate", "renamecopy", "copy"),
				naming: pick(random, "number", "number", "dateext", "addextension", "extension", "dated extension"),
				folder: pick(random, "logs", "logs", "logs/old", "archive"), compress: random.IntN(2) == 0, delay: random.IntN(2) == 0, simulated: seed%2 == 0}
			o.now = time.Now().Add(map[bool]time.Duration{true: -time.Hour, false: time.Hour}[o.simulated])
			pattern, follow := pick(random, rotatedLog, rotatedLog, "logs/app*"), random.IntN(4) > 0
			t.Log(o.method, o.naming, o.folder, "compress", o.compress, "delay", o.delay, pattern, "follow", follow)
			o.must(errors.Join(os.MkdirAll("logs/old", 0o700), os.Mkdir("archive", 0o700)))
			var committed, pending []string
			o.meanwhile = func() {
				if follow && o.source != nil && random.IntN(3) == 0 {
					pending = append(pending, o.takeSome(10_000)...)
				}
			}
			passed := 0
			for pattern == rotatedLog && o.method != "copy" && random.IntN(2) == 0 {
				o.log(5)
				o.rotate()
				passed = len(o.lines)
			}
			// Nothing tells a copy named app.1.log from another log, until it has some known text.
			empty := seed%5 == 0 && (o.naming != "extension" || o.method != "copytruncate")
			if empty {
				o.append(rotatedLog, "")
				o.touch(rotatedLog)
				awaitTick()
			} else {
				o.log(1 + random.IntN(100))
			}
			o.start(follow, pattern).commit()
			for range 25 {
				switch step := pick(random, "log", "log", "rotate", "read", "read", "read all", "commit", "roll back", "stop", "crash"); {
				case step == "log":
					o.log(pick(random, 1, 10, 100, 100, 5000))
				case step == "rotate":
					o.log(1 + random.IntN(20))
					o.rotate()
				case o.source == nil:
					o.start(follow, pattern)
				case step == "read":
					pending = append(pending, o.takeSome(random.IntN(150))...)
				case step == "read all":
					pending = append(pending, o.take()...)
				case step == "roll back":
					pending = nil
					o.rollBack()
				case step == "crash":
					o.files.close()
					pending, o.source = nil, nil
				default:
					committed, pending = append(committed, pending...), nil
					if o.commit(); step == "stop" {
						o.stop()
					}
				}
			}
			committed = append(committed, pending...)
			for range 2 {
				committed = slices.Concat(committed, o.start(follow, pattern).take(), o.take(), o.take())
			}
			want := o.lines[passed:]
			if !follow || o.method == "copytruncate" || empty {
				// Such a run may meet a log's new text before it looks for rotated files.
				slices.SortStableFunc(committed, func(a, b string) int { return cmp.Or(len(a)-len(b), strings.Compare(a, b)) })
			}
			for i := range max(len(want), len(committed)) {
				if i >= len(want) || i >= len(committed) || want[i] != committed[i] {
					t.Fatalf("got %d lines, want %d; from line %d they are %q, ending in %q", len(committed), len(want), passed+i+1, committed[i:min(i+3, len(committed))], committed[max(len(committed)-1, 0):])
				}
			}
		})
	}
}

func export(middle string) (text string, lines []string) {
	_, top := numbered(1, 200)
	_, bottom := numbered(201, 400)
	lines = slices.Concat(top, []string{middle}, bottom)
	return strings.Join(lines, "\n") + "\n", lines
}

func TestAnExportThatResemblesTheLastIsRead(t *testing.T) {
	const first = "stock.2026-01-01.csv"
	monday, mondayLines := export("monday")
	sunday, sundayLines := export("sunday")
	for name, c := range map[string]struct {
		name, text string
		remove     bool
		want       []string
	}{
		"under a new name":             {"stock.2026-01-02.csv", sunday, true, sundayLines},
		"the same, under a new name":   {"stock.2026-01-02.csv", monday, true, mondayLines},
		"made anew":                    {first, sunday, true, sundayLines},
		"written over":                 {first, sunday, false, sundayLines},
		"written over, with more rows": {first, sunday + "more\n", false, append(slices.Clone(sundayLines), "more")},
		"with only more rows":          {first, monday + "more\n", false, []string{"more"}},
	} {
		for _, down := range []bool{false, true} {
			t.Run(fmt.Sprintf("%s/down=%v", name, down), func(t *testing.T) {
				r := newRig(t)
				r.write(first, monday)
				r.must(os.Chtimes(first, time.Time{}, time.Now().Add(-24*time.Hour)))
				r.start(true, "*.csv").expect(mondayLines...)
				if down {
					r.stop()
				}
				if c.remove {
					r.must(os.Remove(first))
				}
				if r.write(c.name, c.text); down {
					r.start(true, "*.csv")
				}
				r.expect(c.want...)
				r.start(true, "*.csv").expect()
				r.expect()
			})
		}
	}
}

func TestWhatIsReallyGoneIsReportedOnce(t *testing.T) {
	text, lines := numbered(1, 10_000)
	for name, remove := range map[string]func(*rig){
		"removed":   func(r *rig) { r.stop(); r.must(os.Remove("a.log")); r.start(true, "a.log") },
		"truncated": func(r *rig) { r.write("a.log", "") },
		"shredded": func(r *rig) {
			r.must(os.Rename("a.log", "a.log.1"))
			r.write("a.log.1", strings.Repeat("?", len(text)))
			r.must(os.Remove("a.log.1"))
		},
	} {
		for _, all := range []bool{false, true} {
			t.Run(fmt.Sprintf("%s/all read=%v", name, all), func(t *testing.T) {
				r := newRig(t)
				r.write("a.log", text)
				got := r.start(true, "a.log").takeSome(map[bool]int{false: 100, true: len(lines)}[all])
				remove(r)
				got = slices.Concat(got, r.take(), r.take())
				if !all {
					report := got[len(got)-1]
					got = got[:len(got)-1]
					read := len(strings.Join(got, "\n")) + 1
					if want := fmt.Sprintf("a.log, from offset %d, were", read); !strings.HasPrefix(report, fmt.Sprintf("!at least %d bytes", len(text)-read)) || !strings.Contains(report, want) {
						t.Errorf("after %d bytes: %s", read, report)
					}
				}
				if !slices.Equal(got, lines[:len(got)]) || all && len(got) != len(lines) {
					t.Errorf("got %d lines, of which the last is %q", len(got), got[len(got)-1])
				}
				if !all {
					r.rollBack()
					if again := slices.Concat(r.take(), r.take()); len(again) != 1 || !strings.HasPrefix(again[0], "!at least") {
						t.Errorf("after a rollback: %q", again)
					}
				}
				r.commit()
				r.rollBack()
				r.expect()
				r.expect()
				r.start(true, "a.log").expect()
			})
		}
	}
}

func TestAGapAmongRotatedFilesIsReported(t *testing.T) {
	r := newRig(t)
	r.write("a.log", "one\n")
	r.start(false, "a.log").expect("one")
	r.stop()
	r.write("a.log.1", "three\n")
	r.write("a.log", "four\n")
	got := r.start(false, "a.log").take()
	if len(got) != 3 || !strings.Contains(got[0], "the oldest of those files is gone") || !slices.Equal(got[1:], []string{"three", "four"}) {
		t.Errorf("got %q", got)
	}
	r.start(false, "a.log").expect()
}

func TestOtherFilesBesideALogAreNotRead(t *testing.T) {
	r := newRig(t)
	r.must(os.Mkdir("other", 0o700))
	r.write("app.log", "banner\n")
	r.start(true, "app.log").expect("banner")
	for _, name := range []string{"app-2.log", "app.log.md5", "apple.log.1", "other/app.log", "other/app.log.1"} {
		r.write(name, "foreign\n")
	}
	r.must(os.Rename("app.log", "app.log.1"))
	r.write("app.log", "next\n")
	r.expect("next")
	r.start(true, "app.log").expect()
}

func TestAMovedFileIsFoundAfterARestart(t *testing.T) {
	text, lines := numbered(1, 10_000)
	for _, to := range []string{"done/a.log", "far/away/b"} {
		r := newRig(t)
		r.must(errors.Join(os.Mkdir("in", 0o700), os.MkdirAll(filepath.Dir(to), 0o700)))
		r.write("in/a.log", text)
		r.must(os.Chtimes("in/a.log", time.Time{}, time.Now().Add(-time.Hour)))
		r.start(true, "in/*").takeSome(10)
		r.must(os.Rename("in/a.log", to))
		if to != "done/a.log" { // which is found even if it is moved while the spout is stopped
			r.must(r.files.scan(r.now))
		}
		r.start(true, "in/*").expect(lines[10:]...)
	}
}

func TestALogThatCameWhileStoppedIsReadWithItsRotatedFiles(t *testing.T) {
	r := newRig(t)
	r.write("b.log.2", "before the first start\n")
	r.must(os.Chtimes("b.log.2", time.Time{}, time.Now().Add(-time.Hour)))
	r.now = time.Now().Add(-time.Minute)
	r.start(true, "*.log").expect()
	r.write("b.log.1", "one\n")
	r.write("b.log", "two\n")
	r.expect("one", "two")
}

func TestAFolderThatCannotBeListedHidesNoOther(t *testing.T) {
	r := newRig(t)
	r.must(errors.Join(os.Mkdir("good", 0o700), os.Mkdir("worse", 0o700)))
	r.start(true, "*/*.log")
	var warnings []string
	r.warn = func(err error) { warnings = append(warnings, err.Error()) }
	r.must(os.Symlink("loop", "loop")) // which even root cannot list
	r.write("good/a.log", "a\n")
	r.write("worse/b.log", "b\n")
	r.expect("a", "b")
	if len(warnings) != 1 || !strings.Contains(warnings[0], "loop") {
		t.Errorf("the warnings are %q", warnings)
	}
}

func TestASpoolFolderNeedsFewPositionsAndDescriptors(t *testing.T) {
	if testing.Short() {
		t.Skip("it takes seconds")
	}
	const rounds, each, maxOpen = 6, 400, 50
	for _, remove := range []bool{true, false} {
		r := newRig(t)
		for round := range rounds {
			if round%4 == 0 {
				r.start(true, "*.csv").files.maxOpen = maxOpen
			}
			var want []string
			for n := range each {
				want = append(want, fmt.Sprintf("%03d-%03d", round, n))
				r.write(want[n]+".csv", want[n]+"\n")
			}
			if got := slices.Concat(r.take(), r.take(), r.take(), r.take()); !slices.Equal(got, want) {
				t.Fatalf("round %d gave %d lines", round, len(got))
			}
			r.commit()
			if round%4 > 0 && len(r.files.open) > mostOpen/2+maxOpen || len(r.saved) > looseLimit+bundleSize+each*2+len(r.files.partitions)/bundleSize {
				t.Fatalf("round %d has %d open files and %d positions", round, len(r.files.open), len(r.saved))
			}
			for n := 0; n < each && remove; n++ {
				r.must(os.Remove(want[n] + ".csv"))
			}
		}
		if kept := len(r.files.partitions); remove && kept > absentLimit+2*each {
			t.Errorf("%d files are remembered", kept)
		} else if !remove {
			r.append("000-000.csv", "more\n")
			r.start(true, "*.csv").expect("more")
			r.start(true, "*.csv").expect()
		}
	}
}

// The position is as the first release saved it, less the inode, which no other file system has.
func TestAPositionWithNoChecksumCarriesOn(t *testing.T) {
	r := newRig(t)
	path, err := absolute("a.log")
	r.must(err)
	read := digestOf("one\n")
	r.saved["n:"+path+"#ABCDEFGHIJ"] = fmt.Appendf(nil, `{"format":1,"path":%q,"inode":"1","head":{"size":4,"sum":"%d"},"acked":{"offset":4,"tail":{"size":4,"sum":"%[2]d"}}}`, path, read.Sum)
	r.write("a.log.3", "before the first start\n")
	r.write("a.log.2", "one\ntwo\n")
	r.write("a.log.1", "three\n")
	r.write("a.log", "four\n")
	r.start(false, "a.log").expect("two", "three", "four")
	r.start(false, "a.log").expect()
}

func TestALogThatWasReadIsNotRejectedForItsCompressor(t *testing.T) {
	r := newRig(t)
	r.write("a.log", "one\n")
	r.start(true, "a.log").expect("one")
	info, err := os.Stat("a.log")
	r.must(err)
	r.write("a.log.1.lz4", "\x04\x22\x4d\x18")
	r.must(errors.Join(os.Chtimes("a.log.1.lz4", time.Time{}, info.ModTime()), os.Remove("a.log")))
	r.write("a.log", "two\n")
	r.expect("two")
	r.start(true, "a.log").expect()
}

func TestACopyThatLacksTheLastLinesReadIsNotReadAgain(t *testing.T) {
	r := newRig(t)
	text, lines := numbered(1, 200)
	r.write("a.log", text)
	r.start(true, "a.log").expect(lines...)
	r.write("a.log.1", text)
	r.append("a.log", "between the copy and the truncation\n")
	r.must(r.read(r.now.Add(pollEvery)))
	r.write("a.log", "new\n")
	r.expect("between the copy and the truncation", "new")
	r.start(true, "a.log").expect()
}

func TestAFileThatIsBeingPackedAtTheFirstStartIsReadOnce(t *testing.T) {
	text, lines := numbered(1, 20_000)
	whole := zipped(text)
	for _, written := range []int{0, 5, len(whole) / 2, len(whole)} {
		for _, follow := range []bool{false, true} {
			t.Run(fmt.Sprintf("%d bytes/follow=%v", written, follow), func(t *testing.T) {
				r := newRig(t)
				r.write("app.log.1", text)
				r.write("app.log.1.gz", whole[:written])
				r.write("app.log", "next\n")
				r.start(follow, "app*").expect(append(slices.Clone(lines), "next")...)
				r.write("app.log.1.gz", whole)
				r.expect()
				r.must(os.Remove("app.log.1"))
				r.expect()
				r.start(follow, "app*").expect()
			})
		}
	}
}
