package instant

import (
	"strings"
	"testing"
	"time"
)

func expect(t *testing.T, what string, at time.Time, err error, want string) {
	t.Helper()
	if cause, refused := strings.CutPrefix(want, "!"); refused != (err != nil) || refused && !strings.Contains(err.Error(), cause) ||
		!refused && at.UTC().Format(time.RFC3339Nano) != want {
		t.Errorf("%s: got %s, %v; want %s", what, at.UTC().Format(time.RFC3339Nano), err, want)
	}
}

func TestTextNamesTheRightInstantOrNone(t *testing.T) {
	const withName = "2006-01-02 15:04:05 MST"
	for _, c := range [][4]string{ // zone, layout, text, want
		{"UTC", withName, "2026-07-01 12:00:00 PDT", "2026-07-01T19:00:00Z"},
		{"Europe/Berlin", withName, "2026-07-01 12:00:00 MSK", "2026-07-01T09:00:00Z"},
		{"UTC", withName, "2012-07-01 12:00:00 MSK", "2012-07-01T08:00:00Z"},
		{"UTC", withName, "2026-07-01 12:00:00 EST", "2026-07-01T17:00:00Z"},
		{"UTC", withName, "2026-07-01 12:00:00 +03", "2026-07-01T09:00:00Z"},
		{"UTC", withName, "2026-07-01 12:00:00 GMT+2", "2026-07-01T10:00:00Z"},
		{"UTC", withName, "2026-07-01 12:00:00 IST", "!several meanings"},
		{"UTC", withName, "2026-07-01 12:00:00 XYZ", "!unknown"},
		{"Asia/Kolkata", withName, "2026-07-01 12:00:00 IST", "2026-07-01T06:30:00Z"},
		{"Asia/Shanghai", "", "2026-01-01 12:00:00 CST", "2026-01-01T04:00:00Z"},
		{"Europe/Paris", "", "2026-10-25 02:30:00 CET", "2026-10-25T01:30:00Z"},
		{"Europe/Paris", "", "Sun Oct 25 02:30:00 CEST 2026", "2026-10-25T00:30:00Z"},
		{"Europe/Paris", "", "Wed, 01 Jul 2026 12:00:00 GMT", "2026-07-01T12:00:00Z"},
		{"Europe/Paris", "", "2026-07-01 12:00:00.5 +0300 MSK", "2026-07-01T09:00:00.5Z"},
		{"Europe/Paris", "2006-01-02T15:04:05Z", "2026-07-01T12:00:00Z", "2026-07-01T12:00:00Z"},
		{"Europe/Paris", "", "2026-10-25 02:30:00", "!came twice"},
		{"Europe/Paris", "", "2026-10-25 03:00:00", "2026-10-25T02:00:00Z"},
		{"Europe/Paris", "", "2026-03-29 02:30:00", "!never came"},
		{"Australia/Lord_Howe", "", "2026-04-05 01:45:00", "!came twice"},
		{"+05:30", "", "31.01.2026 05:30", "2026-01-31T00:00:00Z"},
		{"UTC", "", "2026-03-01 10:00:00,25", "2026-03-01T10:00:00.25Z"},
		{"UTC", "", "2026-07-01T12:00:00+02:00[Europe/Paris]", "2026-07-01T10:00:00Z"},
		{"UTC", "", "Wed Jul 01 2026 12:00:00 GMT+0200 (Central European Summer Time)", "2026-07-01T10:00:00Z"},
		{"UTC", "", "Wed, 1 Jul 2026 12:00:00 -0700 (PDT)", "2026-07-01T19:00:00Z"},
		{"UTC", "", "2026-07-01 12:00:00.5 +0200 CEST m=+0.001", "2026-07-01T10:00:00.5Z"},
		{"UTC", "", "2026-07-01 12:00:00 GMT+05:30", "2026-07-01T06:30:00Z"},
		{"UTC", "", "2026-07-01 12:00:00 GMT+0000", "2026-07-01T12:00:00Z"},
		{"UTC", "", "Wed Jul  1 01:00:00 PM CEST 2026", "2026-07-01T11:00:00Z"},
		{"UTC", "", "Wed 01 Jul 2026 01:00:00 PM CEST", "2026-07-01T11:00:00Z"},
		{"UTC", "", "1 mar 2026", "2026-03-01T00:00:00Z"},
		{"UTC", "", "03/04/2026", "!day or its month first"},
		{"UTC", "", "2026-02-30", "!not a time"},
		{"UTC", "Jan _2 15:04:05", "Dec 31 23:59:59", "2026-12-31T23:59:59Z"},
		{"UTC", "", "Jan  1 00:06:00", "2027-01-01T00:06:00Z"},
		{"UTC", "", "Feb 29 00:00:00", "2024-02-29T00:00:00Z"},
		{"UTC", "Mon Jan _2 15:04", "Sat Mar  1 10:00", "2025-03-01T10:00:00Z"},
		{"America/New_York", "0102 15:04:05", "0701 12:00:00", "2026-07-01T16:00:00Z"},
	} {
		zone, err := LoadZone(c[0])
		if err != nil {
			t.Fatal(err)
		}
		at, err := (&Parser{Zone: zone, Layout: c[1], Written: time.Date(2027, 1, 1, 0, 5, 0, 0, time.UTC)}).Parse(c[2])
		expect(t, c[2], at, err, c[3])
	}
}

func TestEachAbbreviationIsInUseInItsZone(t *testing.T) {
	for name, zone := range abbreviations {
		if _, ok := offsetNamed(time.Date(2026, 1, 15, 0, 0, 0, 0, time.UTC), name, zone()); !ok {
			t.Errorf("%s does not use %s", zone(), name)
		}
	}
}

func TestALayoutNeedsADate(t *testing.T) {
	for layout, valid := range map[string]bool{"15:04:05": false, "YYYY-MM-DD": false, "Jan _2": true, "2006-01": true, "06002": true} {
		if err := CheckLayout(layout); valid != (err == nil) {
			t.Errorf("%s: %v", layout, err)
		}
	}
}

func TestEpochs(t *testing.T) {
	for digits, want := range map[string]string{
		"1782907200.123456789": "2026-07-01T12:00:00.123456789Z", "1782907200123.5": "2026-07-01T12:00:00.1235Z", "1782907200123456": "2026-07-01T12:00:00.123456Z",
		"1782907200123456789": "2026-07-01T12:00:00.123456789Z", "20260701": "!unit", "202607011200": "!unit", "20260701120000": "!unit", "46204": "!unit",
		"639185040000000000": "!unit", "134273808000000000": "!unit", "99999999999999999999": "!unit",
	} {
		at, err := FromEpoch(digits, 0)
		expect(t, digits, at, err, want)
	}
	for digits, want := range map[string]string{"-1500.5": "1969-12-31T23:59:58.4995Z", "5": "1970-01-01T00:00:00.005Z", "1782907200123456": "!years 1 and 9999"} {
		at, err := FromEpoch(digits, time.Millisecond)
		expect(t, digits, at, err, want)
	}
}
