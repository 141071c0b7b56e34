package syslog

import (
	"bufio"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
)

func readAll(in io.Reader) (messages []string) {
	for f := (frames{in: bufio.NewReaderSize(in, 16)}); ; {
		message, flaw, err := f.next()
		if flaw != nil && len(message) > 0 {
			messages = append(messages, fmt.Sprint(len(message), ": ", flaw))
		} else if len(message) > 0 {
			messages = append(messages, string(message))
		}
		if err != nil {
			return messages
		}
	}
}

func TestFrames(t *testing.T) {
	long := "<1>" + strings.Repeat("x", maxMessage)
	for stream, want := range map[string][]string{
		"<1>a\r\n\n<2>b\x00<3>c":                 {"<1>a", "<2>b", "<3>c"},
		"6 <1>a\nb4 <2>c\n":                      {"<1>a\nb", "<2>c"},
		"12 apples\n007 <1>\n1234567890 <1>\n42": {"12 apples", "007 <1>", "1234567890 <1>", "42"},
		"9 <1>a":                                 {fmt.Sprint("4: ", errCut)},
		long + "\n<2>b\n":                        {fmt.Sprint(maxMessage, ": ", errTooLong), "<2>b"},
		fmt.Sprint(len(long), " ", long, "<2>b"): {fmt.Sprint(maxMessage, ": ", errTooLong), "<2>b"},
	} {
		if got := readAll(strings.NewReader(stream)); !slices.Equal(got, want) {
			t.Errorf("%.40q gives %.80q, want %q", stream, got, want)
		}
	}
}

func FuzzFramesDoNotDependOnPackets(f *testing.F) {
	f.Add("6 <1>a\nb4 <2>c\n12 apples\x00<3>")
	f.Fuzz(func(t *testing.T, stream string) {
		if whole, split := readAll(strings.NewReader(stream)), readAll(iotest.OneByteReader(strings.NewReader(stream))); !slices.Equal(whole, split) {
			t.Errorf("%q at once, and %q by the byte", whole, split)
		}
	})
}

func TestAnAddressIsOnLoopbackUnlessItNamesAHost(t *testing.T) {
	for written, want := range map[string]string{
		"5514": "[tcp://127.0.0.1:5514 udp://127.0.0.1:5514]", "TLS://:6514": "[tls://127.0.0.1:6514]", "udp://[::]:514": "[udp://[::]:514]",
		"http://:80": "[]", "localhost": "[]", "0": "[]",
	} {
		if got, err := parseAddress(written); fmt.Sprint(got) != want || (err != nil) != (want == "[]") {
			t.Errorf("%s gives %v, %v", written, got, err)
		}
	}
}

func TestDatagramsBeyondTheRoomAreCounted(t *testing.T) {
	q, m := newQueue(func() {}), message{Record: Record{Line: strings.Repeat("x", 1<<20)}}
	for range 40 {
		q.put(m, true)
	}
	if got := q.take(); len(got) != 33 || !strings.HasPrefix(got[32].flaw.Error(), "8 message(s) were dropped") {
		t.Errorf("%d messages, of which the last has the flaw %v", len(got), got[len(got)-1].flaw)
	}
}
