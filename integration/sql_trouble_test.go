package integration

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"
)

// expectRefusal requires a table to take one row and to refuse another, for that cause.
func (s *sqlServer) expectRefusal(t *testing.T, table string, good, bad any, cause string) {
	t.Helper()
	causes := s.startSink(t, table, nil, "v").send([]any{bad}, []any{good})
	if len(causes) != 1 || !strings.Contains(causes[0], cause) {
		t.Errorf("%s refused %.300q, want one for %q", table, causes, cause)
	}
	s.await(t, "SELECT v FROM "+table, fmt.Sprint(good))
}

// withOddDefaults returns a database whose every setting that changes the text of a value is unusual.
func withOddDefaults(t *testing.T, s *sqlServer) *sqlServer {
	s.exec(t, "CREATE DATABASE odd ENCODING 'WIN1252' TEMPLATE template0")
	for _, setting := range []string{"datestyle = 'SQL, DMY'", "timezone = 'Asia/Kolkata'", "intervalstyle = iso_8601", "extra_float_digits = -3",
		"bytea_output = escape", "synchronous_commit = off", "default_transaction_isolation = serializable"} {
		s.exec(t, "ALTER DATABASE odd SET "+setting)
	}
	odd := &sqlServer{server: s.server, url: strings.Replace(s.url, "/postgres?", "/odd?", 1)}
	return odd.connect("pgx", odd.url+"&client_encoding=UTF8")
}

func testPostgresTrouble(t *testing.T, s *sqlServer) {
	runInBubble(t, "errors of one row", func(t *testing.T) {
		s.exec(t, `CREATE EXTENSION ltree; CREATE TABLE paths (v ltree); CREATE TABLE queries (v tsquery); CREATE TABLE words (v TEXT);
			CREATE TABLE raising (v INTEGER); CREATE TABLE coded (v INTEGER); CREATE TABLE viewed (v INTEGER);
			CREATE VIEW positive AS SELECT v FROM viewed WHERE v > 0 WITH CHECK OPTION;
			CREATE FUNCTION guard() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
				IF NEW.v = -1 THEN RAISE 'too low'; ELSIF NEW.v = -2 THEN RAISE 'far too low' USING ERRCODE = 'U0001'; END IF; RETURN NEW; END $$;
			CREATE TRIGGER guard BEFORE INSERT ON raising FOR EACH ROW EXECUTE FUNCTION guard();
			CREATE CONSTRAINT TRIGGER guard AFTER INSERT ON coded INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION guard();
			CREATE TABLE parted (v INTEGER) PARTITION BY LIST (v); CREATE TABLE part PARTITION OF parted FOR VALUES IN (1)`)
		s.expectRefusal(t, "paths", "a.b", "a..b", "ltree syntax error")
		s.expectRefusal(t, "queries", "'a'", "a &", "tsquery")
		s.expectRefusal(t, "words", "Zürich", "🌍", "WIN1252")
		s.expectRefusal(t, "raising", 1, -1, "too low")
		s.expectRefusal(t, "coded", 1, -2, "far too low")
		s.expectRefusal(t, "positive", 1, -1, "check option")
		s.expectRefusal(t, "parted", 1, 2, "no partition")
		expectEqual(t, s.lookUp(t, "paths", "v", []string{"v"}, "a..b", "a.b"), `string "a.b"`)
	})
	runInBubble(t, "a column that cannot widen rejects the row", func(t *testing.T) {
		f := s.startSink(t, "pinned", nil, "v")
		f.send([]any{1})
		s.exec(t, "CREATE VIEW pin AS SELECT v FROM pinned")
		expectText(t, strings.Join(f.send([]any{1.5}, []any{2}), "\n"), "used by a view")
		s.await(t, "SELECT v FROM pinned ORDER BY v", "1", "2")
	})
	runInBubble(t, "a commit lasts, and dates are not read in the database's order", func(t *testing.T) {
		s.exec(t, "CREATE TABLE noted (v DATE, commits TEXT DEFAULT current_setting('synchronous_commit'))")
		expectText(t, strings.Join(s.startSink(t, "noted", nil, "v").send([]any{"01/03/2026"}, []any{"2026-02-01"}), "\n"), "day or its month first")
		s.await(t, "SELECT to_char(v, 'MM ') || commits FROM noted", "02 on")
	})
	t.Run("libpq's options", func(t *testing.T) {
		url := strings.Replace(s.url, "127.0.0.1", "example.com", 1) // its certificate has that name, which hostaddr keeps from being looked up
		runLines(t, `{"n":1}`, "n", "type: sql, with: {table: reached, url: '"+url+"&hostaddr=127.0.0.1&keepalives=1&keepalives_idle=30&gssencmode=disable'}", false).ok()
		s.await(t, "SELECT n FROM reached", "1")
		for option, want := range map[string]string{"gssencmode=require": "gssencmode can only be", "sslcrl=x": "sslcrl is not supported", "keepalives_idle=1m": "keepalives_idle must be"} {
			runGale(t, nil, "check", sinkFile(t, s.url+"&"+option, "any")).fails(want)
		}
	})
}

func testMySQLTrouble(t *testing.T, s *sqlServer) {
	runInBubble(t, "errors of one row", func(t *testing.T) {
		for _, statement := range []string{
			"CREATE TABLE raising (v INTEGER)", "CREATE TABLE viewed (v INTEGER)", "CREATE TABLE choices (v ENUM('a', 'b'))", "CREATE TABLE large (v LONGTEXT)",
			"CREATE TABLE latin (v VARCHAR(9) CHARACTER SET latin1)", "CREATE TABLE years (v YEAR)",
			"CREATE VIEW positive AS SELECT v FROM viewed WHERE v > 0 WITH CHECK OPTION",
			"CREATE TRIGGER guard BEFORE INSERT ON raising FOR EACH ROW IF NEW.v < 0 THEN SIGNAL SQLSTATE '45000' SET MESSAGE_TEXT = 'too low', MYSQL_ERRNO = 30001; END IF",
			"CREATE TABLE parted (v INTEGER) PARTITION BY LIST (v) (PARTITION part VALUES IN (1))",
		} {
			s.exec(t, statement)
		}
		s.expectRefusal(t, "raising", 1, -1, "too low")
		s.expectRefusal(t, "positive", 1, -1, "CHECK OPTION")
		s.expectRefusal(t, "parted", 1, 2, "1526")
		s.expectRefusal(t, "choices", "a", 2, "not among the values")
		s.expectRefusal(t, "years", 2026, 26, "another year")
		s.expectRefusal(t, "latin", "Zürich", "🌍", "Incorrect string value")
		s.expectRefusal(t, "large", "small", strings.Repeat("x", 3<<20), "max_allowed_packet")
		expectEqual(t, s.lookUp(t, "latin", "v", []string{"v"}, "🌍", "Zürich"), `string "Zürich"`)
	})
	runInBubble(t, "a lookup finds no other key's row", func(t *testing.T) {
		s.exec(t, "CREATE TABLE traps (d DECIMAL(30,2), b VARBINARY(9), i BIGINT, f DOUBLE, t DATE, e ENUM('a'), s VARCHAR(9), v INTEGER)")
		s.exec(t, "INSERT INTO traps VALUES (0, '12abc', 9007199254740992, 0, '2026-01-01', 'a', '1.5x', 1), (10000000000000000000.01, NULL, 0, 1, NULL, NULL, NULL, 2)")
		for key, others := range map[string][]any{"d": {"abc", 0.001, "10000000000000000000.02"}, "b": {12}, "i": {"9007199254740993", "x"}, "f": {"abc"},
			"t": {"2026-01-01x"}, "e": {1}, "s": {1.5, false}} {
			if found := strings.Join(s.lookUp(t, "traps", key, []string{"v"}, others...), " "); strings.Contains(found, "integer") {
				t.Errorf("%v in the column %s found %s", others, key, found)
			}
		}
		expectEqual(t, s.lookUp(t, "traps", "d", []string{"v"}, "0.00", decimal(t, "10000000000000000000.010")), "integer 1", "integer 2")
	})
	runInBubble(t, "booleans that were left half widened are finished", func(t *testing.T) {
		f := s.startSink(t, "halfway", nil, "v")
		f.send([]any{true})
		s.exec(t, "ALTER TABLE halfway MODIFY v VARCHAR(5) COMMENT 'gale_spelling_booleans'")
		expectEqual(t, f.send([]any{false}, []any{"1"}))
		s.await(t, "SELECT v FROM halfway ORDER BY v", "1", "false", "true")
	})
}

func sinkFile(t *testing.T, url, table string) string {
	dir := t.TempDir()
	return writeFile(t, filepath.Join(dir, "sink.yaml"), fmt.Sprintf(`
spouts: [{id: lines, type: file, with: {paths: '%s'}}]
bolts: [{id: sink, type: sql, with: {url: '%s', table: %s, append: true}}]
streams: [{from: lines, to: sink}]`, writeFile(t, filepath.Join(dir, "in"), "one\n"), url, table))
}

// testDefaultTLS reaches a server by a name that its certificate has, and that leads to loopback. Plain is a server with no TLS.
func testDefaultTLS(t *testing.T, s, plain *sqlServer) {
	inside, _ := withHosts(t, "127.0.0.1 example.com\n")
	named := func(s *sqlServer) string {
		url, _, _ := strings.Cut(s.url, "?")
		return strings.Replace(url, "127.0.0.1", "example.com", 1)
	}
	for url, advice := range map[string]string{named(s): "add sslrootcert=FILE to the url", named(plain): "add sslmode=disable to the url"} {
		startTrialIn(t, inside, sinkFile(t, url, "secured")).await(advice)
	}
	for _, url := range []string{named(s) + "?sslrootcert=" + s.path("cert.pem"), named(s) + "?sslmode=require", named(plain) + "?sslmode=disable", plain.url} {
		runGaleIn(t, inside, nil, "run", sinkFile(t, url, "secured")).ok()
	}
	s.await(t, "SELECT count(*) FROM secured", "2")
	plain.await(t, "SELECT count(*) FROM secured", "2")
}

// testFailover moves one name from a server to another. The first stays up, with its sessions, and takes no more writes.
func testFailover(t *testing.T, first, second, admin *sqlServer, demote ...string) {
	name, p := startProxy(t, "127.0.0.1:0", first.address(), unchanged), newPipeline(t)
	p.submitSink(fmt.Sprintf("type: sql, with: {url: '%s', table: moved}", strings.Replace(first.url, first.address(), name.address, 1)))
	p.feedMore(100)
	first.await(t, "SELECT count(*) FROM moved", "100")
	for _, statement := range demote {
		admin.exec(t, statement)
	}
	eventually(t, func() error {
		if _, err := first.db.Exec("DELETE FROM moved WHERE n < 0"); err == nil {
			return fmt.Errorf("%s still takes writes", first.address())
		}
		return nil
	})
	name.target.Store(new(second.address()))
	p.feedMore(100)
	second.await(t, "SELECT concat(count(*), ' ', min(n)) FROM moved", "100 100")
}
