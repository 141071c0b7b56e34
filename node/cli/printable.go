package cli

import (
	"strings"

	"github.com/gale/gale/conf"
)

// printableLines is conf.Printable for a message that has lines and indents of its own.
func printableLines(message string) string {
	lines := strings.Split(strings.ReplaceAll(strings.TrimSpace(message), "\t", "    "), "\n")
	for i, line := range lines {
		lines[i] = conf.Printable(line)
	}
	return strings.Join(lines, "\n")
}
