package hbase

import (
	"fmt"
	"testing"
	"time"
)

var noon = time.Unix(1341921600, 0)

func TestOnlyAPositionOfTheSameRangeCounts(t *testing.T) {
	o := SpoutOptions{Start: noon.Unix()}
	saved := []byte(o.scope() + "\x05later")
	for options, want := range map[*SpoutOptions]string{
		&o: "056c61746572", {Start: o.Start, Stop: o.Start + 1}: "054ffc1940", {Start: o.Start + 1}: "054ffc1941", {}: "054ffc188c",
	} {
		if cursor, _ := options.resume(5, saved, noon); fmt.Sprintf("%x", cursor) != want {
			t.Errorf("%+v starts at %x, want %s", options, cursor, want)
		}
	}
}

func TestASecondIsReadOnlyOnceItsLagHasPassed(t *testing.T) {
	o := SpoutOptions{Stop: noon.Unix(), Lag: 5 * time.Second}
	for after, wanted := range map[time.Duration]bool{0: false, 5999 * time.Millisecond: false, 6 * time.Second: true, time.Hour: true} {
		if second, final := o.horizon(noon.Add(after)); final != wanted || (second == o.Stop+1) != wanted || second > o.Stop+1 {
			t.Errorf("%s after the stop: up to %d, final %v", after, second, final)
		}
	}
}

func TestAnIdleShardIsScannedLessOften(t *testing.T) {
	s := newShard(0)
	var waits []time.Duration
	for _, scan := range []struct{ found, more bool }{{true, true}, {true, false}, {}, {}, {}, {true, false}} {
		s.scanned(scan.found, scan.more, false, noon)
		waits = append(waits, s.due.Sub(noon))
	}
	if got := fmt.Sprint(waits); got != "[0s 1s 2s 4s 4s 1s]" {
		t.Error(got)
	}
}
