package integration

import (
	"fmt"
	"path/filepath"
	"testing"
)

func TestCSVColumnsAreFoundByEachFilesHeader(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	swapped := writeFile(t, filepath.Join(dir, "a.csv"), "\uFEFFsep=;\r\nNote;To;From\r\nx;b;a\r\nx;d;c\r\n")
	writeFile(t, filepath.Join(dir, "b.csv"), "e,f\n")
	writeFile(t, filepath.Join(dir, "c.csv"), "from,to\ng,h\n")
	topology := func(between string) string {
		return writeFile(t, filepath.Join(dir, "trips.yaml"), fmt.Sprintf(`spouts: [{id: lines, type: file, with: {paths: '%s/*.csv'}}]
bolts: [{id: between, %s}, {id: parse, type: parse, parallelism: 3, with: {format: csv, fields: [from, to], types: {to: text}}}, {id: print, type: print}]
streams: [{from: lines, to: between}, {from: between, to: parse}, {from: parse, to: print}]`, dir, between))
	}
	file, data := topology(`type: filter, with: {where: 'line != ""'}`), filepath.Join(dir, "data")
	runGale(t, nil, "run", file, "--data-dir", data).ok(`{"from":"a","to":"b","file"`, `{"from":"c","to":"d"`, `{"from":"e","to":"f"`, `{"from":"g","to":"h"`)
	appendTo(t, swapped, "x;j;i\r\n\uFEFFfrom,to\nk,l\nto,from\nn,m\n")
	runGale(t, nil, "run", file, "--data-dir", data).ok(`{"from":"i","to":"j"`, `{"from":"k","to":"l"`, `{"from":"m","to":"n"`)
	appendTo(t, swapped, "p,o\n")
	runGale(t, nil, "run", file, "--data-dir", data).ok(`{"from":"o","to":"p"`)
	runGale(t, nil, "check", topology("type: map, with: {fields: {line: trim(line)}}")).fails("csv needs the file's header")
}
