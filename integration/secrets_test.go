package integration

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"io"
	"io/fs"
	"net/http"
	"net/http/cookiejar"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gale/gale/node/api"
)

func (n *node) setSecret(name, value string) result {
	cmd := galeCommand(n.t.Context(), n.t, []string{"GALE_DATA_DIR=" + n.dir}, "secret", "set", name)
	var stdout, stderr bytes.Buffer
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(value), &stdout, &stderr
	err := cmd.Run()
	return result{t: n.t, args: cmd.Args, stdout: stdout.String(), stderr: stderr.String(), err: err}
}

// as returns the environment of a client that has only a token.
func (n *node) as(token string) []string {
	return []string{"GALE_ADDR=" + n.address, "GALE_TOKEN=" + strings.TrimSpace(token)}
}

const shopTopology = `name: shop
config: {db: "${SECRET-DB}", pin: "${SECRET-pin}", stage: "${ENV-STAGE}", limit: "${ENV-LIMIT}"}
spouts: [{id: lines, type: file, with: {paths: ["${ENV-DIR}/in.txt"], follow: true}}]
bolts: [{id: teller, command: [python3, teller.py]}]
streams: [{from: lines, to: teller}]
`

// tellerScript writes the secrets that it got to a file, and is careless with them.
const tellerScript = `import storm
class Teller(storm.BasicBolt):
    def initialize(self, conf, context):
        said = "login %s pin %s" % (conf["db"], conf["pin"])
        if conf.get("refuse"):
            raise RuntimeError(said)
        with open(conf["proof"], "w") as proof:
            proof.write(said)
        storm.log("product 15000 in %s, at most %s; %s" % (conf["stage"], conf["limit"], said))
        storm.reportError(said)
Teller().run()
`

func TestSecretsReachWorkersAndNobodyElse(t *testing.T) {
	t.Parallel()
	f, n := scriptFolder(t, shopTopology), loneNode(t)
	writeFile(t, f.path("teller.py"), tellerScript)
	writeFile(t, f.path("in.txt"), "a\n")
	proof, env := filepath.Join(t.TempDir(), "proof"), []string{"STAGE=prod", "LIMIT=5000", "DIR=" + f.dir}
	token := n.gale("token", "--role", "deploy", "--name", "ci").ok()
	var shown strings.Builder
	ci := func(args ...string) result {
		r := runGale(t, append(n.as(token), env...), args...)
		shown.WriteString(r.stdout + r.stderr)
		return r
	}
	apply := func(more ...string) result {
		return ci(append([]string{"apply", f.file, "-c", "proof=" + proof}, more...)...)
	}
	expectGot := func(want string) {
		t.Helper()
		if got, _ := os.ReadFile(proof); string(got) != want {
			t.Fatalf("the bolt got %q, want %q", got, want)
		}
	}

	runGale(t, env, "check", f.file).fails("GALE_SECRET_DB", "GALE_SECRET_PIN")
	runGale(t, append(env, "GALE_SECRET_DB=laptop", "GALE_SECRET_PIN=1"), "check", f.file).ok("shop is valid")
	for _, command := range []string{"check", "submit", "apply"} {
		ci(command, f.file).fails(`no secret "DB"`, `no secret "pin"`)
	}
	n.setSecret("DB", "").fails("empty")
	n.setSecret("DB", "\xff").fails("not UTF-8")
	n.setSecret("DB", strings.Repeat("x", 1<<20)).fails("limit of 64 KiB")
	n.setSecret("a/b", "x").fails("a secret's name")
	n.setSecret("DB", "hush-first\n").ok()
	n.setSecret("pin", "q7").ok()
	n.setSecret("SPARE", "hush-spare").ok()
	ci("secret", "delete", "SPARE").fails("a deploy token does not allow")
	ci("check", f.file, "--json").ok(`"teller"`)
	for edit, want := range map[[2]string]string{
		{"${ENV-DIR}", "${SECRET-DB}"}:               "wrong.yaml:3: ${SECRET-DB} cannot stand in a local path",
		{"name: shop", "name: ${SECRET-DB}"}:         "cannot stand in name",
		{"follow: true", "encoding: '${SECRET-DB}'"}: `the encoding "${SECRET-DB}"`,
	} {
		ci("check", writeFile(t, filepath.Join(t.TempDir(), "wrong.yaml"), strings.Replace(shopTopology, edit[0], edit[1], 1))).fails(want)
	}

	apply().ok("submit version 1")
	expectGot("login hush-first pin q7")
	const concealed = "login ${SECRET-DB} pin ${SECRET-pin}"
	awaitLogged(n, "product 15000 in prod, at most 5000; "+concealed)
	n.awaitStatus("shop", func(s api.Status) error {
		return expectIn(asJSON(s), concealed)
	})
	apply().ok("unchanged")
	apply("-c", "refuse=true").fails(concealed)
	n.gale("secret", "delete", "DB").fails("in use by shop")

	n.setSecret("DB", "hush-second").ok("earlier value", "shop")
	ci("secret", "list").ok("shop (an earlier value)")
	apply("-c", "more=1").ok("The value of ${SECRET-DB} changes")
	expectGot("login hush-second pin q7")
	ci("logs", "shop").ok(concealed)
	ci("status", "shop", "--json").ok()
	ci("history", "shop").ok(" ci ")

	n.gale("token", "--rotate").ok()
	n.setSecret("pin", "q8").ok()
	n.gale("rollback", "shop").ok("The value of ${SECRET-pin} changes")
	expectGot("login hush-second pin q8")
	if v := decoded[api.Timeline](n.gale("history", "shop", "--json")).Versions; v[0].By != "ci" || v[len(v)-1].By != "admin" {
		t.Errorf("the versions are %+v", v)
	}

	file := filepath.Join(t.TempDir(), "backup")
	n.gale("backup", file).ok()
	zipped, err := os.ReadFile(file)
	check(t, err)
	unzipped, err := gzip.NewReader(bytes.NewReader(zipped))
	check(t, err)
	_, err = io.Copy(&shown, unzipped)
	check(t, err)
	if said, _, _ := strings.Cut(shown.String(), "state.json"); strings.Contains(shown.String(), "hush") || strings.Contains(said, "q7") {
		t.Errorf("a secret is in the backup, or in:\n%s", said)
	}
	n.gale("kill", "shop").ok()
	n.gale("secret", "delete", "DB").ok()
	n.gale("rollback", "shop").fails(`no secret "DB"`)
	check(t, filepath.WalkDir(n.dir, func(path string, _ fs.DirEntry, _ error) error {
		if content, _ := os.ReadFile(path); bytes.Contains(content, []byte("hush-")) {
			t.Errorf("%s holds a secret", path)
		}
		return nil
	}))

	n = loneNode(t, "GALE_TOKEN="+strings.TrimSpace(n.gale("token").ok()))
	n.gale("restore", file, "--only", "shop").ok("lacked: DB, pin.")
	token = n.gale("token").ok()
	apply().ok("unchanged")
}

// signedIn returns a function that asks for the nodes as a browser would that has followed a link of `gale ui`.
func signedIn(t *testing.T, n *node, link string) (status func() int) {
	jar, err := cookiejar.New(nil)
	check(t, err)
	browser := &http.Client{Jar: jar, Timeout: patience}
	page, code, _ := strings.Cut(strings.TrimSpace(link), "#")
	response, err := browser.Post(page, "application/json", strings.NewReader(asJSON(api.SignInCode{Code: code})))
	check(t, err)
	defer response.Body.Close()
	var session struct{ Key string }
	check(t, json.NewDecoder(response.Body).Decode(&session))
	return func() int {
		request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, "http://"+n.address+"/api/v1/nodes", nil)
		check(t, err)
		request.Header.Set("Gale-Session-Key", session.Key)
		response, err := browser.Do(request)
		check(t, err)
		response.Body.Close()
		return response.StatusCode
	}
}

func TestTokensAreRevokedOneAtATime(t *testing.T) {
	t.Parallel()
	c := startCluster(t, 2)
	first, others := c.leader()
	n := others[0]
	add := func(role, name string) []string {
		return n.as(first.gale("token", "--role", role, "--name", name).ok())
	}
	ann := add("read", "ann")
	runGale(t, ann, "nodes").ok(n.address)
	bob, ci, shared := add("read", "bob"), add("deploy", "ci"), n.as(n.gale("token", "--role", "read").ok())
	n.gale("token", "--role", "call", "--name", "ann").fails("already")
	n.gale("token", "--role", "call", "--name", "admin").fails("choose another")
	n.gale("token", "--role", "deploy").fails("needs a --name")
	n.gale("token", "--revoke", "anne").fails(`no token named "anne"`)
	n.gale("token", "--list").ok("ann", "bob", "deploy", "shared-read")
	for _, args := range [][]string{{"token", "--list"}, {"token", "--revoke", "ann"}, {"token", "--role", "read", "--name", "x"}, {"token", "--rotate"},
		{"drain", n.id}, {"backup", filepath.Join(t.TempDir(), "backup")}} {
		runGale(t, ci, args...).fails("a deploy token does not allow")
	}

	anns, bobs, unused := signedIn(t, n, runGale(t, ann, "ui").ok()), signedIn(t, n, runGale(t, bob, "ui").ok()), runGale(t, ann, "ui").ok()
	if got := anns(); got != http.StatusOK {
		t.Fatalf("a new session gets %d", got)
	}
	n.gale("token", "--revoke", "ann").ok()
	runGale(t, ann, "nodes").fails("revoked")
	if a, late, b := anns(), signedIn(t, n, unused)(), bobs(); a != http.StatusUnauthorized || late != http.StatusUnauthorized || b != http.StatusOK {
		t.Errorf("the revoked token's session gets %d, its unused link %d, and another token's session %d", a, late, b)
	}
	runGale(t, shared, "nodes").ok()
	n.gale("token", "--revoke", "shared-read").ok()
	runGale(t, add("read", "ann"), "nodes").ok()

	n.crash()
	n.start(nil)
	eventually(t, func() error { return runGale(t, bob, "nodes").err })
	runGale(t, ann, "nodes").fails("revoked")
	runGale(t, shared, "nodes").fails("revoked")
	n.gale("token", "--rotate").ok()
	if left := decoded[[]api.Token](n.gale("token", "--list", "--json")); len(left) != 3 || n.get("/api/v1/nodes", strings.TrimPrefix(bob[1], "GALE_TOKEN=")) != http.StatusUnauthorized {
		t.Errorf("a token outlasts the cluster's: %+v", left)
	}
}
