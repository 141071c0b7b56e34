package file

import (
	"cmp"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// separators are what rotation puts between a log's name and a number or a date.
const separators = ".-_"

var (
	packedExtensions = []string{".gz", ".zst", ".zstd", ".bz2", ".xz", ".lz4", ".lzma", ".zip", ".7z", ".Z"}
	// plainSuffix is what may follow a log's whole name in one that can only be a rotation of it.
	plainSuffix = regexp.MustCompile(`^([-._]\d|\d{4})[-._:T\d]*(\.(log|old|bak))?$`)
	// innerMark is the number or date that a rotation may put before the extension.
	innerMark = regexp.MustCompile(`^(\.\d{1,3}|[-._]\d{4}[-._:T\d]{2,})$`)
	// numberedName has the number that each rotation raises, perhaps before an extension.
	numberedName = regexp.MustCompile(`^(.+)\.(0|[1-9]\d{0,2})(\.[A-Za-z]+)?$`)
	datedEnd     = regexp.MustCompile(`[-_](19|20)\d\d[-_]?[01]\d[-_]?[0-3]\d[-_:T\d]*$`)
	digits       = regexp.MustCompile(`\d+`)
)

func isDigit(c byte) bool { return '0' <= c && c <= '9' }

func withoutPacking(name string) string {
	if extension := filepath.Ext(name); slices.Contains(packedExtensions, extension) {
		return strings.TrimSuffix(name, extension)
	}
	return name
}

// originals returns the names of which a file's may be a rotated form, as app.log.1, app.log.gz and app-20260101.log are of app.log.
func originals(name string) (names []string) {
	bare := withoutPacking(name)
	extension := filepath.Ext(bare)
	root := strings.TrimSuffix(bare, extension)
	for i := 1; i < len(name); i++ {
		separated := strings.IndexByte(separators, name[i]) >= 0
		if separated || isDigit(name[i]) && !isDigit(name[i-1]) {
			names = append(names, name[:i])
		}
		if separated && extension != "" && i < len(root) && strings.ContainsAny(root[i:], "0123456789") {
			names = append(names, name[:i]+extension)
		}
	}
	return names
}

// mayBeRotated reports whether a file is named after a log, in whatever folder.
func mayBeRotated(path, log string) bool {
	return slices.Contains(originals(filepath.Base(path)), filepath.Base(log))
}

// isPlainlyRotated reports whether a file has a log's whole name and then a number or a date. app-2.log has not, and may be another log.
func isPlainlyRotated(path, log string) bool {
	suffix, ok := strings.CutPrefix(withoutPacking(filepath.Base(path)), filepath.Base(log))
	return ok && plainSuffix.MatchString(suffix)
}

// keepsExtension reports whether a file has a log's name with a rotation's number or a date before the extension, as app.1.log and app-20260101.log have.
func keepsExtension(path, log string) bool {
	rest, named := strings.CutPrefix(withoutPacking(filepath.Base(path)), rootOf(filepath.Base(log)))
	mark, kept := strings.CutSuffix(rest, filepath.Ext(log))
	return named && kept && innerMark.MatchString(mark)
}

// formOf returns what all of a log's rotated files have in common with one of them: the folder, and the name but for its digits.
func formOf(path, log string) string {
	folder, _ := filepath.Rel(filepath.Dir(log), filepath.Dir(path)) // both are absolute
	kept := len(rootOf(filepath.Base(log)))
	name := withoutPacking(filepath.Base(path))
	return filepath.Join(folder, digits.ReplaceAllStringFunc(name[min(kept, len(name)):], func(run string) string {
		if len(run) < 4 {
			return "#"
		}
		return strings.Repeat("#", len(run))
	}))
}

func rootOf(name string) string { return cmp.Or(strings.TrimSuffix(name, filepath.Ext(name)), name) }

// logOf returns the path of the log that a numbered file is a rotation of, or else its own. part.1.csv is one only beside a part.csv.
func logOf(path string) string {
	parts := numberedName.FindStringSubmatch(withoutPacking(path))
	if parts == nil {
		return path
	}
	if parts[3] == "" {
		return parts[1]
	}
	for _, log := range []string{parts[1] + parts[3], parts[1]} {
		if info, err := os.Stat(log); err == nil && info.Mode().IsRegular() {
			return log
		}
	}
	return path
}

// compareRotated puts the older of two rotated names first: the higher number, or the earlier date.
func compareRotated(a, b string) int {
	number := func(path string) (n int) {
		if parts := numberedName.FindStringSubmatch(withoutPacking(path)); parts != nil {
			n, _ = strconv.Atoi(parts[2]) // the pattern allows only digits
		}
		return n
	}
	return cmp.Or(number(b)-number(a), strings.Compare(a, b))
}

// stem is a path up to the first dot in its file's name, without a date at the end. Rotation keeps it.
func stem(path string) string {
	dir, name := filepath.Split(path)
	if dot := strings.IndexByte(name[min(1, len(name)):], '.'); dot >= 0 {
		name = name[:dot+1]
	}
	return dir + datedEnd.ReplaceAllString(name, "")
}
