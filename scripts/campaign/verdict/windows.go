package verdict

import "fmt"

// WindowQuery joins each window of a hundred seconds with the one before. Stragglers revise both sides.
const WindowQuery = `WITH w AS (SELECT extract(epoch FROM window_start)::bigint / 100 AS place, count(*) AS count, sum(n)::bigint AS sum
	FROM tumble(timed, t, interval '100 seconds') x GROUP BY window_start, window_end)
SELECT a.place, a.count, a.sum, b.sum AS before FROM w a JOIN w b ON a.place = b.place + 1`

const windowSize, lateBy = 100, 250

// TimeOf is a number's event time, in seconds. Some are far behind their neighbours.
func TimeOf(n int64) int64 {
	if n%53 == 0 && n >= lateBy {
		return n - lateBy
	}
	return n
}

// WindowRow is one line of the query's output.
type WindowRow struct {
	Place, Count, Sum, Before int64
	Revoked                   bool
}

// judgeWindows requires each row to be added and revoked in turn, and those that stand to be the batch answer. The last two windows may still be open.
func judgeWindows(rows []WindowRow, offered int64) (broken []string) {
	standing := map[WindowRow]bool{}
	for i, row := range rows {
		revoked := row.Revoked
		if row.Revoked = false; standing[row] != revoked {
			return []string{fmt.Sprintf("wrong revision: line %d of the windows repeats %+v, or revokes it though it does not stand", i+1, row)}
		}
		standing[row] = !revoked
	}
	tallies := make([]Tally, offered/windowSize+1)
	for n := range offered {
		if !IsBad(n) {
			tallies[TimeOf(n)/windowSize].Add(n)
		}
	}
	for place := 1; place < len(tallies); place++ {
		want := WindowRow{Place: int64(place), Count: tallies[place].Count, Sum: tallies[place].Sum, Before: tallies[place-1].Sum}
		if !standing[want] && place < len(tallies)-2 {
			broken = append(broken, fmt.Sprintf("wrong window: %+v is missing", want))
		}
		delete(standing, want)
	}
	for row, stands := range standing {
		if stands {
			broken = append(broken, fmt.Sprintf("wrong window: %+v stands", row))
		}
	}
	return broken[:min(len(broken), 8)]
}
