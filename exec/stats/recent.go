package stats

import "time"

// RecentSpan is the time over which rates are measured.
const RecentSpan = 10 * time.Second

// Recent is a topology's last RecentSpan, by component. Its workers' own figures are under "".
type Recent map[string]Rates

// Rates holds one component's sums for each second, and its levels as they stand.
type Rates struct {
	Sums, Levels map[Figure]float64
	// Busiest is the share of the time for which its busiest executor worked.
	Busiest float64
}
