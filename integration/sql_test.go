package integration

import (
	"database/sql"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/gale/gale/exec/stats"
	"github.com/gale/gale/node/api"

	_ "github.com/gale/gale/exec/connector/sql" // for its drivers
)

type sqlServer struct {
	*server
	db  *sql.DB
	url string
}

const sqlPassword = "s3cret-word"

func (s *sqlServer) connect(driver, source string) *sqlServer {
	db, err := sql.Open(driver, source)
	check(s.t, err)
	s.t.Cleanup(func() { db.Close() })
	db.SetMaxIdleConns(0)
	s.db = db
	return s
}

func (s *sqlServer) startWith(driver, source string) *sqlServer {
	s.ready = s.connect(driver, source).db.Ping
	s.start()
	return s
}

// withoutTLS starts the server again, with an option that turns TLS off.
func (s *sqlServer) withoutTLS(option ...string) *sqlServer {
	s.stop()
	s.command = append(s.command, option...)
	s.url, _, _ = strings.Cut(s.url, "?")
	s.start()
	return s
}

func startPostgres(t *testing.T) *sqlServer {
	s := &sqlServer{server: newServer(t)}
	password := writeFile(t, s.path("password"), sqlPassword)
	cert, key := certificate(t, s.dir)
	if os.Getuid() == 0 { // whom it refuses to run as
		s.user = &syscall.Credential{Uid: 65534, Gid: 65534}
		for _, path := range []string{s.dir, password, cert, key} {
			check(t, os.Chown(path, 65534, 65534))
		}
	}
	check(t, s.prepare(s.debian("usr/lib/postgresql/*/bin/initdb"), "-D", "data", "-U", "gale", "--pwfile", password,
		"--auth=scram-sha-256", "--no-sync", "--encoding=UTF8", "--locale=C").Run())
	s.command = []string{s.debian("usr/lib/postgresql/*/bin/postgres"), "-D", "data", "-h", "127.0.0.1", "-p", fmt.Sprint(s.port), "-k", s.dir, "-c", "jit=off",
		"-c", "ssl=on", "-c", "ssl_cert_file=" + cert, "-c", "ssl_key_file=" + key}
	s.ending = syscall.SIGQUIT // a crash of all its processes
	s.url = fmt.Sprintf("postgres://gale:%s@%s/postgres?sslmode=verify-full&sslrootcert=%s", sqlPassword, s.address(), cert)
	return s.startWith("pgx", strings.Replace(s.url, "verify-full", "prefer", 1))
}

func startMariaDB(t *testing.T) *sqlServer {
	s := &sqlServer{server: newServer(t)}
	cert, key := certificate(t, s.dir)
	daemon := s.debian("usr/sbin/mariadbd")
	options := []string{"--no-defaults", "--basedir=" + filepath.Dir(filepath.Dir(daemon)), "--datadir=" + s.path("data"), "--innodb-log-file-size=8M"}
	check(t, s.prepare(append([]string{s.debian("usr/bin/mariadb-install-db")}, append(options, "--skip-test-db", "--force")...)...).Run())
	setUp := writeFile(t, s.path("set-up.sql"), "CREATE DATABASE IF NOT EXISTS logs;\nGRANT ALL ON logs.* TO gale@'127.0.0.1' IDENTIFIED BY '"+sqlPassword+"';\n"+
		"GRANT ALL ON *.* TO admin@'127.0.0.1' IDENTIFIED BY '"+sqlPassword+"';\n")
	s.command = append(append([]string{daemon}, options...), "--user=root", "--bind-address=127.0.0.1", fmt.Sprint("--port=", s.port),
		"--socket="+s.path("socket"), "--skip-name-resolve", "--init-file="+setUp, "--ssl-cert="+cert, "--ssl-key="+key,
		// None of these defaults may change a result.
		"--sql-mode=", "--default-time-zone=+05:30", "--autocommit=0", "--completion-type=CHAIN", "--default-storage-engine=MyISAM", "--max-allowed-packet=2M",
		"--character-set-server=latin1", "--skip-character-set-client-handshake", "--init-connect=SET sql_select_limit = 1")
	s.url = fmt.Sprintf("mysql://gale:%s@%s/logs?sslmode=verify-full&sslrootcert=%s", sqlPassword, s.address(), cert)
	return s.startWith("mysql", fmt.Sprintf("gale:%s@tcp(%s)/logs?sql_mode=ANSI_QUOTES&charset=utf8mb4&autocommit=1&sql_select_limit=DEFAULT&default_storage_engine=InnoDB", sqlPassword, s.address()))
}

func column[T any](db *sql.DB, query string) (values []T, _ error) {
	rows, err := db.Query(query)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	for rows.Next() {
		var value T
		if err := rows.Scan(&value); err != nil {
			return nil, err
		}
		values = append(values, value)
	}
	return values, rows.Err()
}

func (s *sqlServer) exec(t *testing.T, statement string) {
	t.Helper()
	_, err := s.db.Exec(statement)
	check(t, err)
}

func (s *sqlServer) await(t *testing.T, query string, want ...string) {
	t.Helper()
	eventually(t, func() error {
		if got, err := column[string](s.db, query); fmt.Sprintf("%q", got) != fmt.Sprintf("%q", want) {
			return fmt.Errorf("%s gives %q, want %q: %w", query, got, want, err)
		}
		return nil
	})
}

// runLines gives JSON lines with these fields to a bolt, under `gale run`, and prints what it emits.
func runLines(t *testing.T, lines, fields, bolt string, prints bool) result {
	t.Helper()
	dir, printer, stream := t.TempDir(), "", ""
	if prints {
		printer, stream = ", {id: print, type: print}", ", {from: bolt, to: print}"
	}
	var kept []string
	for field := range strings.SplitSeq(fields, ",") {
		kept = append(kept, fmt.Sprintf(`'%s': '$env["%s"]'`, field, strings.ReplaceAll(field, `"`, `\"`)))
	}
	return runGale(t, nil, "run", writeFile(t, filepath.Join(dir, "lines.yaml"), fmt.Sprintf(`
spouts: [{id: lines, type: file, with: {paths: '%s'}}]
bolts: [{id: parse, type: parse, with: {format: json, fields: ['%s']}}, {id: only, type: map, with: {fields: {%s}}}, {id: bolt, %s}%s]
streams: [{from: lines, to: parse}, {from: parse, to: only}, {from: only, to: bolt}%s]`,
		writeFile(t, filepath.Join(dir, "in"), lines), strings.ReplaceAll(fields, ",", "','"), strings.Join(kept, ", "), bolt, printer, stream)),
		"--data-dir", filepath.Join(dir, "data"))
}

// longDecimal has more digits than a float.
const longDecimal = "12345678901234567890.10"

// runDecimal gives a bolt one tuple, whose fields k and v are both longDecimal.
func runDecimal(t *testing.T, bolt string) {
	t.Helper()
	dir := t.TempDir()
	runGale(t, nil, "run", writeFile(t, filepath.Join(dir, "decimal.yaml"), fmt.Sprintf(`
spouts: [{id: lines, type: file, with: {paths: '%s'}}]
bolts: [{id: exact, type: map, with: {fields: {k: decimal(line), v: decimal(line)}}}, {id: bolt, %s}]
streams: [{from: lines, to: exact}, {from: exact, to: bolt}]`, writeFile(t, filepath.Join(dir, "in"), longDecimal+"\n"), bolt))).ok()
}

// awaitWaiting waits until the bolt named sink says that it waits for this cause, and returns the whole status.
func (p *pipeline) awaitWaiting(cause string) string {
	p.t.Helper()
	p.awaitStatus("sink", func(status api.Status) error {
		for _, task := range componentOf(status, "sink").TaskReports {
			if task.State == stats.TaskWaiting && strings.Contains(task.LastError.Message, cause) {
				return nil
			}
		}
		return fmt.Errorf("no task waits for %q: %s", cause, p.gale("status", "sink").ok())
	})
	return p.gale("status", "sink").ok()
}

func TestPostgres(t *testing.T) {
	t.Parallel()
	s := startPostgres(t)
	testSQL(t, s, "ALTER USER gale PASSWORD 'other-word'")
	t.Run("revisions", func(t *testing.T) { testRevisedTables(t, s.db, s.url, "TIMESTAMP(0)") })
	t.Run("nginx example", func(t *testing.T) { testNginxExample(t, s) })
	odd := withOddDefaults(t, s)
	testSQLValues(t, odd, inPostgres)
	testPostgresTrouble(t, odd)
	testPostgresBulk(t, s)
	second := startPostgres(t)
	t.Run("a failover", func(t *testing.T) {
		testFailover(t, s, second, s, "ALTER SYSTEM SET default_transaction_read_only = on", "SELECT pg_reload_conf()")
	})
	s.exec(t, "ALTER SYSTEM RESET default_transaction_read_only")
	s.exec(t, "SELECT pg_reload_conf()")
	t.Run("TLS by default", func(t *testing.T) { testDefaultTLS(t, odd, second.withoutTLS("-c", "ssl=off")) })
}

func TestMySQL(t *testing.T) {
	t.Parallel()
	s := startMariaDB(t)
	testSQL(t, s, "SET PASSWORD = PASSWORD('other-word')")
	t.Run("revisions", func(t *testing.T) { testRevisedTables(t, s.db, s.url, "DATETIME") })
	testSQLValues(t, s, inMySQL)
	testMySQLTrouble(t, s)
	second, admin := startMariaDB(t), &sqlServer{server: s.server}
	admin.connect("mysql", fmt.Sprintf("admin:%s@tcp(%s)/", sqlPassword, s.address()))
	t.Run("a failover", func(t *testing.T) { testFailover(t, s, second, admin, "SET GLOBAL read_only = 1") })
	admin.exec(t, "SET GLOBAL read_only = 0")
	t.Run("TLS by default", func(t *testing.T) { testDefaultTLS(t, s, second.withoutTLS("--skip-ssl")) })
}

func testSQL(t *testing.T, s *sqlServer, changePassword string) {
	bolt := func(typ, options string) string {
		return fmt.Sprintf("type: %s, with: {url: '%s', %s}", typ, s.url, options)
	}
	t.Run("kills and a restart", func(t *testing.T) {
		p := newPipeline(t)
		p.submitSink(bolt("sql", "table: numbers"))
		p.survive(p.outage(s.server), func() ([]int, error) { return column[int](s.db, "SELECT n FROM numbers") }, true)
	})
	t.Run("a wrong password, a missing column and a missing index only delay", func(t *testing.T) {
		p := newPipeline(t)
		s.exec(t, "CREATE TABLE later (n BIGINT)")
		p.submitSink(strings.Replace(bolt("sql", "table: later, key: n"), sqlPassword, "other-word", 1))
		p.feedMore(10)
		if status := p.awaitWaiting("password"); strings.Contains(status, "other-word") {
			t.Errorf("the password shows:\n%s", status)
		}
		conn, err := s.db.Conn(t.Context())
		check(t, err)
		defer conn.Close()
		for _, step := range [][2]string{
			{changePassword, `no column for the field "text"`},
			{"ALTER TABLE later ADD text TEXT", "no unique index on the key"},
		} {
			_, err = conn.ExecContext(t.Context(), step[0])
			check(t, err)
			p.awaitWaiting(step[1])
		}
		for _, statement := range []string{"CREATE UNIQUE INDEX later_key ON later (n)", strings.Replace(changePassword, "other-word", sqlPassword, 1)} {
			_, err = conn.ExecContext(t.Context(), statement)
			check(t, err)
			eventually(t, func() error {
				return conn.QueryRowContext(t.Context(), "SELECT count(*) FROM later HAVING count(*) = 10").Scan(new(int))
			})
		}
	})
	t.Run("upserts, with names and values that stay text", func(t *testing.T) {
		runLines(t, `{"k":"a","v\"?; --":1.5}
{"k":"A","v\"?; --":2}
{"k":"a ","v\"?; --":3}
{"k":"'); DROP TABLE numbers; --","v\"?; --":4}
{"k":"a","v\"?; --":5.5}`, `k,v"?; --`, bolt("sql", `table: 'odd"?', key: k, report: 'SELECT max(k) AS last FROM "odd""?"'`), false).ok("last\na \n")
		s.await(t, `SELECT concat(k, '=', "v""?; --") FROM "odd""?" ORDER BY "v""?; --"`, "A=2", "a =3", "'); DROP TABLE numbers; --=4", "a=5.5")
	})
	t.Run("bad rows are rejected alone", func(t *testing.T) {
		s.exec(t, "CREATE TABLE strict (n INTEGER NOT NULL UNIQUE CHECK (n > 0), s VARCHAR(3))")
		r := runLines(t, `{"n":1}
{"n":1}
{"n":-1}
{"n":2.5}
{"n":"x"}
{"n":99999999999}
{"s":"a"}
{"n":4,"s":"too long"}
{"n":5,"s":7}`, "N,s", bolt("sql", "table: strict"), false)
		expectText(t, r.ok()+r.stderr, "7 tuples were rejected")
		s.await(t, "SELECT concat(n, coalesce(s, '-')) FROM strict ORDER BY n", "1-", "57")
	})
	t.Run("a start from empty does not fill a table twice", func(t *testing.T) {
		runLines(t, `{"n":6}`, "n", bolt("sql", "table: strict"), false).fails("would be added again")
	})
	t.Run("a column of nulls is typed by its first values", func(t *testing.T) {
		p := newPipeline(t)
		p.submit("sparse", fmt.Sprintf(`
spouts: [{id: lines, type: file, with: {paths: '%s'}}]
bolts: [{id: late, type: map, with: {fields: {n: 'int(line) < 2 ? nil : int(line)'}}}, {id: sink, parallelism: 2, %s}]
streams: [{from: lines, to: late}, {from: late, to: sink}]`, p.path("in.log"), bolt("sql", "table: sparse")))
		p.feedMore(2)
		s.await(t, "SELECT count(*) FROM sparse", "2")
		p.feedMore(10)
		s.await(t, "SELECT concat(count(*), ' ', min(n), ' ', max(n)) FROM sparse", "12 2 11")
	})
	t.Run("a table is followed", func(t *testing.T) { testTableSpout(t, s) })
	t.Run("lookups", func(t *testing.T) {
		r := runLines(t, "{\"n\":5}\n{\"n\":6}\n{\"n\":\"5 OR 1=1\"}\n", "n", bolt("sql-lookup", "table: strict, key: n, fields: s"), true)
		expectText(t, r.ok(`{"s":"7","n":5}`, `{"s":null,"n":6}`)+r.stderr, "1 tuple was rejected")
	})
}

func TestSQLiteThroughKillsAndRotation(t *testing.T) {
	t.Parallel()
	p := newPipeline(t)
	p.submitSink(fmt.Sprintf("type: sql, with: {url: 'sqlite:%s', table: numbers}", p.path("out.db")))
	db, err := sql.Open("sqlite", "file:"+p.path("out.db")+"?mode=ro")
	check(t, err)
	defer db.Close()
	p.survive(func() {
		p.crash()
		check(t, os.Rename(p.path("in.log"), p.path("in.log.1")))
		writeFile(t, p.path("in.log"), "")
		p.start(nil)
		p.awaitReady()
	}, func() ([]int, error) { return column[int](db, "SELECT n FROM numbers") }, true)
	p.gale("kill", "sink").ok()
	runLines(t, `{"n":7}`, "n", fmt.Sprintf("type: sql-lookup, with: {url: 'sqlite:%s', table: numbers, key: n, fields: text}", p.path("out.db")), true).
		ok(`{"text":"7","n":7}`)
}

func TestThousandsOfFilesInTransactions(t *testing.T) {
	t.Parallel()
	p := newPipeline(t)
	for ; p.fed < 3000; p.fed++ {
		writeFile(t, p.path(fmt.Sprintf("logs/%d.log", p.fed)), fmt.Sprintln(p.fed))
	}
	p.submitSource(fmt.Sprintf("type: file, with: {paths: '%s'}", p.path("logs/*")))
	p.killWorkers()
	p.await(p.numbersIn("line"), true)
}

func testNginxExample(t *testing.T, db *sqlServer) {
	s := newServer(t)
	s.command = []string{s.debian("usr/sbin/nginx"), "-p", s.dir, "-e", "stderr", "-c", writeFile(t, s.path("nginx.conf"), fmt.Sprintf(`
daemon off; master_process off; pid pid; events {}
http {
	client_body_temp_path t; proxy_temp_path t; fastcgi_temp_path t; uwsgi_temp_path t; scgi_temp_path t;
	access_log access.log;
	server { listen %s; location / { return 404; } location /ok { return 200 ok; } }
}`, s.address()))}
	s.ready = s.listens
	s.start()
	p := newPipeline(t)
	runGale(t, []string{"GALE_DATA_DIR=" + p.dir, "DATABASE_URL=" + db.url, "NGINX_LOGS=" + s.dir}, "submit", "../examples/nginx/topology.yaml").ok("exactly-once")
	p.names = []string{"nginx"}
	for round := 1; round <= 3; round++ {
		for _, path := range strings.Fields(strings.Repeat("/ok /ok /gone ", 10)) {
			response, err := http.Get("http://" + s.address() + path)
			check(t, err)
			response.Body.Close()
		}
		switch round {
		case 1:
			check(t, os.Rename(s.path("access.log"), s.path("access.log.1")))
			check(t, s.process.Process.Signal(syscall.SIGUSR1))
		case 2:
			p.killWorkers()
		}
		db.await(t, "SELECT status || ' ' || sum(count) FROM hits_by_minute WHERE minute = date_trunc('minute', minute) GROUP BY status ORDER BY status",
			fmt.Sprint("200 ", 20*round), fmt.Sprint("404 ", 10*round))
	}
}
