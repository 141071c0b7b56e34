package file

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
)

// writeAt writes a file and gives it a time, as cp -p and tar do.
func (r *rig) writeAt(name, text string, at time.Time) {
	r.must(os.MkdirAll(filepath.Dir(name), 0o700))
	r.write(name, text)
	r.must(os.Chtimes(name, at, at))
}

// awaitTick waits until a change to any file gets a later time than the changes so far.
func awaitTick() {
	for began := time.Now().UnixNano(); !isPast(began); {
		time.Sleep(time.Millisecond)
	}
}

func TestRotationsWithinOneTickAreAllRead(t *testing.T) {
	r, at := newRig(t), time.Now().Add(-time.Hour)
	r.writeAt("archive/app.log.1.gz", zipped("before the first start\n"), at)
	r.writeAt("logs/app.log", "one\n", at)
	r.start(true, "logs/app.log").expect("one")
	r.must(errors.Join(os.Rename("archive/app.log.1.gz", "archive/app.log.3.gz"), os.Remove("logs/app.log")))
	r.writeAt("archive/app.log.2.gz", zipped("one\n"), at)
	r.writeAt("archive/app.log.1.gz", zipped("two\n"), at)
	r.write("logs/app.log", "three\n")
	r.expect("two", "three")
	r.start(true, "logs/app.log").expect()
}

func TestALogThatIsOnlyEverSeenEmptyIsReadFromItsRotatedFiles(t *testing.T) {
	for _, form := range []string{"archive/app.log.%d", "archive/app.log.%d.gz", "logs/app.%d.log", "logs/app-2026010%d.log.gz"} {
		for _, follow := range []bool{false, true} {
			t.Run(fmt.Sprintf("%s/follow=%v", form, follow), func(t *testing.T) {
				r, at := newRig(t), time.Now().Add(-time.Hour)
				rotate := func(n int, text string) {
					if at = at.Add(time.Minute); strings.HasSuffix(form, ".gz") {
						text = zipped(text)
					}
					r.writeAt(fmt.Sprintf(form, n), text, at)
					r.writeAt("logs/app.log", "", at)
				}
				rotate(1, "before the first start\n")
				r.start(follow, "logs/app.log").expect()
				for n := 2; n <= 3; n++ {
					if rotate(n, fmt.Sprintln(n)); !follow {
						r.start(follow, "logs/app.log")
					}
					r.expect(fmt.Sprint(n))
				}
				r.start(follow, "logs/app.log").expect()
			})
		}
	}
}

func TestAnEmptyLogTakesNoOtherForItsRotation(t *testing.T) {
	r := newRig(t)
	r.writeAt("app.log", "", time.Now().Add(-time.Hour))
	r.start(true, "app.log").expect()
	r.write("app.1.log", "a worker's\n")
	r.start(true, "app.log").expect()
	r.append("app.log", "its own\n")
	r.expect("its own")
}

func TestAFileWithTheSizeAndTimeOfTheLastIsRead(t *testing.T) {
	for _, name := range []string{"a.csv", "b.csv"} {
		for _, down := range []bool{false, true} {
			t.Run(fmt.Sprintf("%s/down=%v", name, down), func(t *testing.T) {
				r, at := newRig(t), time.Now().Add(-time.Hour)
				r.writeAt("a.csv", "monday\n", at)
				awaitTick()
				if r.start(true, "*.csv").expect("monday"); down {
					r.stop()
				}
				r.must(os.Rename("a.csv", name)) // as if the next file got its inode
				if r.writeAt(name, "sunday\n", at); down {
					r.start(true, "*.csv")
				}
				r.expect("sunday")
				r.must(os.Chmod(name, 0o400))
				r.expect()
				r.start(true, "*.csv").expect()
			})
		}
	}
}

func TestNumberedFilesInASpoolAreNoCopies(t *testing.T) {
	for _, names := range [][]string{{"msg.1", "msg.2", "msg.1000"}, {"msg.1.gz", "msg.2.gz", "msg.3.gz"}, {"job.json", "job-1.json", "job_2.json"}} {
		for _, remove := range []bool{false, true} {
			t.Run(fmt.Sprintf("%s/remove=%v", names[0], remove), func(t *testing.T) {
				r := newRig(t)
				for _, name := range names {
					text := "ok\n"
					if name != withoutPacking(name) {
						text = zipped(text)
					}
					r.write(name, text)
					awaitTick()
					if r.start(false, "*").expect("ok"); remove {
						r.stop()
						r.must(os.Remove(name))
					}
				}
			})
		}
	}
}

func TestWhatShredWritesIsNotRead(t *testing.T) {
	r := newRig(t)
	r.now = time.Now().Add(-time.Minute)
	r.writeAt("a.log", "one\n", r.now)
	r.start(true, "a.log").expect("one")
	r.writeAt("a.log.1.gz", zipped("one\n"), r.now)
	r.must(os.Rename("a.log", "a.log.1"))
	r.writeAt("a.log.1", "\x93\x02noise\n", r.now.Add(time.Second))
	r.writeAt("a.log", "two\n", r.now)
	got := r.take()
	r.must(os.Remove("a.log.1"))
	if got = append(got, r.take()...); !slices.Equal(got, []string{"two"}) {
		t.Errorf("got %q", got)
	}
}
