package integration

import (
	"path/filepath"
	"testing"
)

func TestASinkThatRepeatsIsNotShownAsExactlyOnce(t *testing.T) {
	t.Parallel()
	file := writeFile(t, filepath.Join(t.TempDir(), "posts.yaml"), `config: {topology.guarantee: exactly-once}
spouts: [{id: lines, type: file, with: {paths: in.txt}}]
bolts: [{id: post, type: http, with: {url: 'http://127.0.0.1:21000/'}}]
streams: [{from: lines, to: post}]
`)
	runGale(t, nil, "check", file).ok(`guarantee: at-least-once, because bolt "post" may repeat a write`)
}
