package integration

import (
	"slices"
	"testing"
)

// testBatchedLookups expects keys that are asked for together to find what each does alone.
func testBatchedLookups(t *testing.T, s *sqlServer, in int) {
	blind := []string{inPostgres: "CHAR(5)", inMySQL: "VARCHAR(5) COLLATE utf8mb4_general_ci", inSQLite: "TEXT COLLATE NOCASE"}[in]
	s.exec(t, "CREATE TABLE batched (n INTEGER, word "+blind+", price DECIMAL(6,2), day DATE)")
	s.exec(t, "INSERT INTO batched VALUES (1, 'one', 1.50, '2026-01-01'), (2, 'two', 2.25, '2026-01-02'), (3, 'two', 3, NULL), (0, NULL, 0, '2026-01-04')")
	for column, keys := range map[string][]any{
		"n":     {1, "2", 9, "abc", 1.0, 1.5, nil, 3, int64(1) << 40, 1, true, 0},
		"word":  {"one", "ONE", "one ", "two", "a\x00b", 0, "", "one", "\xff"},
		"price": {1.5, "1.50", decimal(t, "2.250"), decimal(t, "2.251"), "x", 3, 0},
		"day":   {"2026-01-02", "2026-02-30", "01.02.2026", "2026-01-01", "never", 5, "2026-01-04"},
	} {
		fields := slices.DeleteFunc([]string{"n", "word", "price", "day"}, func(f string) bool { return f == column })
		alone := s.lookUp(t, "batched", column, fields, keys...)
		if len(alone) < 2*len(fields) {
			t.Errorf("by %s, only %q were found", column, alone)
		}
		expectEqual(t, s.lookUpTogether(t, "batched", column, fields, slices.Repeat(keys, 20)), slices.Repeat(alone, 20)...)
	}
}
