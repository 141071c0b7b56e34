package instant

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"time"
	_ "time/tzdata" // a small image has no zones of its own
)

// abbreviations gives a zone for each name that has one meaning today. PST is taken as RFC 5322 has it.
// CST, CDT, IST and AST are left out: each is in use with several offsets.
var abbreviations = func() map[string]func() *time.Location {
	zones := map[string]func() *time.Location{}
	for zone, names := range map[string]string{
		"America/New_York": "EST EDT", "America/Denver": "MST MDT", "America/Los_Angeles": "PST PDT", "America/Anchorage": "AKST AKDT",
		"America/Halifax": "ADT", "America/St_Johns": "NST NDT", "America/Adak": "HST HDT", "Europe/Lisbon": "WET WEST", "Europe/London": "BST",
		"Europe/Paris": "CET CEST", "Europe/Helsinki": "EET EEST", "Europe/Moscow": "MSK", "Africa/Lagos": "WAT", "Africa/Maputo": "CAT",
		"Africa/Nairobi": "EAT", "Africa/Johannesburg": "SAST", "Asia/Jerusalem": "IDT", "Asia/Karachi": "PKT", "Asia/Jakarta": "WIB",
		"Asia/Makassar": "WITA", "Asia/Jayapura": "WIT", "Asia/Hong_Kong": "HKT", "Asia/Tokyo": "JST", "Asia/Seoul": "KST",
		"Australia/Perth": "AWST", "Australia/Adelaide": "ACST ACDT", "Australia/Sydney": "AEST AEDT", "Pacific/Auckland": "NZST NZDT",
	} {
		load := sync.OnceValue(func() *time.Location {
			location, _ := time.LoadLocation(zone) // tzdata has them all
			return location
		})
		for name := range strings.FieldsSeq(names) {
			zones[name] = load
		}
	}
	return zones
}()

var offsetName = regexp.MustCompile(`^(?:GMT|UTC)?([+-])(\d\d?):?(\d\d)?$`)

// offsetOf reads a zone that is written as +01:00, +03 or GMT+2.
func offsetOf(name string) (seconds int, ok bool) {
	parts := offsetName.FindStringSubmatch(name)
	if parts == nil {
		return 0, name == "UTC" || name == "GMT" || name == "UT" || name == "Z"
	}
	hours, _ := strconv.Atoi(parts[1] + parts[2])
	minutes, _ := strconv.Atoi(parts[1] + parts[3])
	return 3600*hours + 60*minutes, max(hours, -hours) <= 14 && max(minutes, -minutes) < 60
}

// LoadZone returns the zone with an IANA name, or with a fixed offset such as +01:00.
func LoadZone(name string) (*time.Location, error) {
	if seconds, ok := offsetOf(name); ok && seconds != 0 {
		return time.FixedZone(name, seconds), nil
	} else if ok {
		return time.UTC, nil
	}
	zone, err := time.LoadLocation(name)
	if err != nil {
		return nil, fmt.Errorf("%w; name one such as Europe/Paris, UTC or +01:00", err)
	}
	return zone, nil
}

// named places a wall-clock time, given as if in UTC, by the name of its zone. The home zone's own use of a name comes first.
func named(wall time.Time, name string, home *time.Location) (time.Time, error) {
	offset, ok := offsetOf(name)
	if !ok && home != nil {
		offset, ok = offsetNamed(wall, name, home)
	}
	if zone := abbreviations[name]; !ok && zone != nil {
		offset, ok = offsetNamed(wall, name, zone())
	}
	if !ok {
		return time.Time{}, fmt.Errorf("the zone %s is unknown or has several meanings; set timezone to the place that uses it, such as America/Chicago", name)
	}
	return wall.Add(-time.Duration(offset) * time.Second).In(time.FixedZone(name, offset)), nil
}

// offsetNamed looks through the seasons around a time, since writers also use a name out of season.
func offsetNamed(wall time.Time, name string, zone *time.Location) (offset int, ok bool) {
	for _, months := range []int{0, -3, 3, -6, 6} {
		if used, offset := wall.AddDate(0, months, 0).In(zone).Zone(); used == name {
			return offset, true
		}
	}
	return 0, false
}

// Repeated is the error for a local time that came twice, as clocks were put back.
type Repeated struct{ First, Second time.Time }

func (r *Repeated) Error() string {
	return fmt.Sprintf("%s came twice in %s, as clocks went back, and nothing tells which is meant; set timezone to %s or %s, and resend it",
		r.First.Format(time.DateTime), r.First.Location(), r.First.Format("-07:00"), r.Second.Format("-07:00"))
}

// local places a wall-clock time, given as if in UTC, in a zone.
func local(wall time.Time, zone *time.Location) (time.Time, error) {
	if zone == time.UTC {
		return wall, nil
	}
	var found [2]time.Time
	count := 0
	// No zone changes twice in two days, so these are all the offsets that can apply, the earlier instant first.
	for _, probe := range []time.Duration{-24 * time.Hour, 24 * time.Hour} {
		_, offset := wall.Add(probe).In(zone).Zone()
		at := wall.Add(-time.Duration(offset) * time.Second).In(zone)
		if _, actual := at.Zone(); actual == offset && (count == 0 || !at.Equal(found[0])) {
			found[count], count = at, count+1
		}
	}
	switch count {
	case 0:
		return time.Time{}, fmt.Errorf("%s never came in %s, as clocks went forward; is timezone right?", wall.Format(time.DateTime), zone)
	case 2:
		return time.Time{}, &Repeated{found[0], found[1]}
	}
	return found[0], nil
}
