package integration

import (
	"crypto/rand"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
)

// shell runs a script in a folder, and returns all that it printed.
func shell(t *testing.T, dir string, env []string, script string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), "bash", "-euo", "pipefail", "-c", script)
	cmd.Dir = dir
	cmd.Env = append(append(cmd.Environ(), "XDG_STATE_HOME="+filepath.Join(binDir, "state")), env...)
	output, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", script, err, output)
	}
	return string(output)
}

func inPath(dir string) string { return "PATH=" + dir + ":" + os.Getenv("PATH") }

// published returns a repository of the working tree, with a tag that no cache has seen.
func published(t *testing.T) (repository, version string) {
	if testing.Short() {
		t.Skip("builds and runs real programs")
	}
	repository, version = t.TempDir(), "v0.0.1-test"+strings.ToLower(rand.Text()[:8])
	shell(t, "..", []string{"to=" + repository, "version=" + version, "GIT_CONFIG_GLOBAL=/dev/null"}, `
git ls-files -z --cached --others --exclude-standard | tar --null -T - --ignore-failed-read -c | tar -x -C "$to"
cd "$to" && git init -q && git add -A && git -c user.name=test -c user.email=test@example.com commit -qm test && git tag "$version"`)
	return repository, version
}

func TestGoInstallGivesAGaleWhoseProjectsBuildOnTheirOwn(t *testing.T) {
	t.Parallel()
	repository, version := published(t)
	bin := t.TempDir()
	env := []string{inPath(bin), "GOBIN=" + bin, "version=" + version, "GOPRIVATE=github.com/gale", "GOFLAGS=-trimpath", "GOSUMDB=off",
		"GIT_CONFIG_COUNT=1", "GIT_CONFIG_KEY_0=url.file://" + repository + ".insteadOf", "GIT_CONFIG_VALUE_0=https://github.com/gale/gale"}
	defer shell(t, bin, env, `cd "$(go env GOMODCACHE)"
for copy in github.com/gale/gale@$version cache/download/github.com/gale/gale/@v/$version.*; do
	[ ! -e "$copy" ] || { chmod -R u+w "$copy"; rm -r "$copy"; }
done`)
	expectText(t, shell(t, t.TempDir(), env, `
go install github.com/gale/gale@$version && gale version
gale new words && cd words && cat go.mod && go mod tidy && gale run . && go test`),
		"gale "+version+" go", "require github.com/gale/gale "+version, "the 3\n", "PASS")
}

func TestTheArchiveAndThePackageRunTheMainJob(t *testing.T) {
	t.Parallel()
	repository, version := published(t)
	env := []string{"DIST=" + t.TempDir(), "version=" + version[1:], "arch=" + runtime.GOARCH}
	shell(t, repository, env, `scripts/release linux/$arch && cd "$DIST" && sha256sum --check SHA256SUMS`)
	const job = "run examples/access-log/topology.yaml"
	expectText(t, shell(t, t.TempDir(), env, `tar -xf "$DIST"/*.tar.gz --strip-components 1 && grep ^==== NOTICES.txt && ./gale version && ./gale `+job),
		"github.com/hashicorp/raft v", "gale "+version, "hits")
	expectText(t, shell(t, t.TempDir(), env, `dpkg-deb --field "$DIST"/*.deb && dpkg-deb --extract "$DIST"/*.deb .
test -f usr/lib/systemd/system/gale.service && cd usr/share/doc/gale && ../../../bin/gale `+job), "Version: 0.0.1~test", "hits")
}

func TestNewProjectsPassTheirTests(t *testing.T) {
	t.Parallel()
	dir, env := t.TempDir(), []string{inPath(filepath.Dir(galeBinary(t)))}
	for language, test := range map[string]string{"yaml": "sh test.sh", "Python": "python3 -m unittest"} {
		runGale(t, nil, "new", filepath.Join(dir, language), "--lang", language).ok("gale run topology.yaml", test)
		expectText(t, shell(t, filepath.Join(dir, language), env, "gale run topology.yaml && "+test), `{"word":"the","count":3}`)
	}
	runGale(t, nil, "new", dir).fails("already holds")
	runGale(t, nil, "new", filepath.Join(dir, "a b")).fails("the folder gives the topology its name")
	runGale(t, nil, "new", "x", "--lang", "pyton").fails("python")
}

func TestBashCompletesCommandsFlagsAndTopologies(t *testing.T) {
	t.Parallel()
	n := loneNode(t)
	n.gale("submit", "../examples/python/topology.yaml").ok()
	env := []string{inPath(filepath.Dir(galeBinary(t))), "GALE_DATA_DIR=" + n.dir}
	for typed, want := range map[string]string{"reb": "rebalance", "kill x --pu": "--purge", `status ""`: "wordcount-python", "run exam": ""} {
		got := shell(t, n.dir, env, `source <(gale completion bash); COMP_WORDS=(gale `+typed+`); COMP_CWORD=$((${#COMP_WORDS[@]} - 1)); _gale; echo -n "${COMPREPLY[*]}"`)
		if got != want {
			t.Errorf("gale %s is completed by %q, want %q", typed, got, want)
		}
	}
}
