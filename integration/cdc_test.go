package integration

import (
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
)

func startLogicalPostgres(t *testing.T) *sqlServer {
	return startPostgres(t).withoutTLS("-c", "ssl=off", "-c", "wal_level=logical", "-c", "max_replication_slots=20", "-c", "max_wal_senders=20")
}

// awaitSame waits until two queries give the same rows, as often each.
func (s *sqlServer) awaitSame(t *testing.T, want, got string) {
	t.Helper()
	s.await(t, fmt.Sprintf("SELECT left(d::text, 200) FROM ((SELECT 'missing', * FROM (%s EXCEPT ALL %s) m) UNION ALL (SELECT 'extra', * FROM (%[2]s EXCEPT ALL %[1]s) e)) d LIMIT 5", want, got))
}

// shop is a database with a topology that follows three of its tables.
type shop struct {
	*pipeline
	db     *sqlServer
	file   string
	random *rand.Rand
	rounds int
}

const shopTables = `
	CREATE TABLE orders (id bigint PRIMARY KEY, customer int, amount numeric(10, 2), notes text);
	ALTER TABLE orders ALTER notes SET STORAGE EXTERNAL;
	CREATE TABLE customers (id int PRIMARY KEY, region text) PARTITION BY RANGE (id);
	CREATE TABLE first_customers PARTITION OF customers FOR VALUES FROM (0) TO (5);
	CREATE TABLE other_customers PARTITION OF customers DEFAULT;
	CREATE TABLE tags (tag text, weight int);
	ALTER TABLE tags REPLICA IDENTITY FULL;
	INSERT INTO orders SELECT n, n % 10, n / 100.0, CASE WHEN n % 500 = 0 THEN repeat(md5(n::text), 400) END FROM generate_series(1, 6000) n;
	INSERT INTO orders VALUES (0, 0, 0, 'counts the rounds');
	INSERT INTO customers SELECT n, 'r' || n % 3 FROM generate_series(0, 8) n;
	INSERT INTO tags VALUES ('a', 1), ('a', 1), ('', NULL), (NULL, NULL);
	CREATE TABLE totals (customer bigint UNIQUE, orders bigint, amount numeric);
	CREATE TABLE regions (region text UNIQUE, amount numeric)`

const followedShop = `
name: shop
spouts:
  - {id: orders, type: postgres-cdc, with: {url: '%[1]s', table: Orders}}
  - {id: customers, type: postgres-cdc, with: {url: '%[2]s', table: public.customers}}
  - {id: tags, type: postgres-cdc, with: {url: '%[2]s', table: tags, fields: [tag, weight]}}
bolts:
  - {id: copy, type: sql, parallelism: 2, with: {url: '%[2]s', table: orders_copy, key: id}}
  - {id: tags-copy, type: sql, with: {url: '%[2]s', table: tags_copy}}
  - {id: sum, type: aggregate, parallelism: 2, with: {by: customer, fields: {orders: count(), amount: sum(amount)}}}
  - {id: totals, type: sql, with: {url: '%[2]s', table: totals, key: customer}}
  - {id: by_region, type: query, with: {sql: 'SELECT region, sum(amount) AS amount FROM orders o JOIN customers c ON c.id = o.customer GROUP BY 1'}}
  - {id: regions, type: sql, with: {url: '%[2]s', table: regions, key: region}}
  - {id: counter, type: filter, with: {where: id == 0}}
  - {id: out, type: file, with: {path: '%[3]s'}}
streams: [{from: orders, to: copy}, {from: tags, to: tags-copy}, {from: orders, to: sum}, {from: sum, to: totals}, {from: orders, to: by_region},
  {from: customers, to: by_region}, {from: by_region, to: regions}, {from: orders, to: counter}, {from: counter, to: out}]`

// change makes transactions of every kind of change, each of which also counts itself in order 0.
func (s *shop) change(count int) {
	for range count {
		s.rounds++
		s.db.exec(s.t, fmt.Sprintf(`UPDATE orders SET amount = amount + 1 WHERE id = 0;
			INSERT INTO orders VALUES (%[1]d + 100000, %[2]d %% 11, 1.25, repeat('n', %[2]d)) ON CONFLICT DO NOTHING;
			UPDATE orders SET customer = (customer + 1) %% 11 WHERE id IN (%[2]d, 500 * (1 + %[2]d %% 12));
			UPDATE orders SET id = -id WHERE abs(id) = 500 * (1 + %[1]d %% 12);
			DELETE FROM orders WHERE id = %[2]d + 7 AND id %% 500 <> 0;
			UPDATE customers SET region = 'r' || %[2]d %% 4, id = (id + 10) %% 20 WHERE id %% 10 = %[2]d %% 9;
			INSERT INTO tags VALUES ('t' || %[2]d %% 3, 1), ('t' || %[2]d %% 3, 1);
			UPDATE tags SET weight = 2 WHERE ctid = (SELECT min(ctid) FROM tags WHERE weight = 1);
			DELETE FROM tags WHERE ctid = (SELECT max(ctid) FROM tags WHERE tag = 't' || %[1]d %% 3)`, s.rounds, 1+s.random.IntN(6000)))
	}
}

func (s *shop) awaitRight() {
	s.t.Helper()
	s.db.awaitSame(s.t, "SELECT id, customer, amount, notes FROM orders", "SELECT id, customer, amount, notes FROM orders_copy")
	s.db.awaitSame(s.t, "SELECT tag, weight FROM tags", "SELECT tag, weight FROM tags_copy")
	s.db.awaitSame(s.t, "SELECT customer, count(*), sum(amount) FROM orders GROUP BY 1", "SELECT * FROM totals")
	s.db.awaitSame(s.t, "SELECT region, sum(amount) FROM orders o JOIN customers c ON c.id = customer GROUP BY 1", "SELECT * FROM regions")
}

func (s *shop) expectEachRoundOnce() {
	s.t.Helper()
	eventually(s.t, func() error { return expectIn(strings.Join(s.written(), ""), fmt.Sprintf(`"amount":%d.00`, s.rounds)) })
	for i, line := range s.written() {
		var row struct{ Amount, Revision float64 }
		if check(s.t, json.Unmarshal([]byte(line), &row)); int(row.Amount) != i || int(row.Revision) != i {
			s.t.Fatalf("line %d is %s", i, line)
		}
	}
}

func TestATablesChangesKeepResultsRight(t *testing.T) {
	t.Parallel()
	db := startLogicalPostgres(t)
	db.exec(t, shopTables)
	// The first cut is in the table's rows. The server sends a transaction from its start, so the others are ever further into the huge one.
	var cut atomic.Int64
	cuts := startProxy(t, "127.0.0.1:0", db.address(), func(client io.Writer, server io.Reader) {
		if _, err := io.CopyN(client, server, 200_000+600_000*cut.Load()+rand.Int64N(100_000)); err == nil && cut.Add(1) > 3 {
			unchanged(client, server)
		}
	})
	s := &shop{pipeline: newPipeline(t), db: db, random: rand.New(rand.NewPCG(1, 2))}
	s.names = []string{"shop"}
	s.file = writeFile(t, s.path("shop/topology.yaml"), fmt.Sprintf(followedShop, strings.Replace(db.url, db.address(), cuts.address, 1), db.url, s.path("out.jsonl")))
	s.gale("apply", s.file).ok()
	s.awaitRight()

	t.Log("crashes, cuts and a huge transaction")
	s.change(20)
	s.killWorkers()
	db.exec(t, "INSERT INTO orders SELECT n, n % 7, 0.5 FROM generate_series(200000, 230000) n")
	s.change(20)
	db.await(t, "SELECT (count(*) > 15000)::text FROM orders_copy", "true")
	s.killWorkers()
	db.stop()
	db.start()
	s.change(20)
	s.awaitRight()
	s.expectEachRoundOnce()
	s.gale("rejected", "shop", "--json").ok("[]")

	t.Log("idle tables, and what the log lacks")
	db.exec(t, "CREATE TABLE elsewhere AS SELECT pg_current_wal_lsn() AS began FROM generate_series(1, 1000)")
	db.await(t, "SELECT count(*)::text FROM pg_replication_slots WHERE confirmed_flush_lsn > (SELECT max(began) FROM elsewhere)", "3")
	db.exec(t, "TRUNCATE tags; INSERT INTO tags VALUES ('t1', 1); TRUNCATE first_customers; ALTER TABLE orders ALTER customer TYPE bigint USING customer % 8")
	s.awaitRight()

	s.gale("savepoint", "shop", "now").ok()
	s.gale("rewind", "shop", "--to", "now").fails(`"orders.log"`, "cannot go back", `"totals"`)

	t.Log("a lost slot")
	killed := s.gale("kill", "shop")
	killed.ok()
	expectText(t, killed.stderr, `the server of "orders.log" keeps data`)
	db.exec(t, "SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots WHERE slot_name LIKE 'gale_shop_orders%'; DELETE FROM orders WHERE id > 210000")
	s.change(1)
	s.gale("apply", s.file).ok()
	s.awaitRight()
	s.expectEachRoundOnce()
	s.gale("rejected", "shop").ok("its slot is gone")

	t.Log("an added column, a spout that goes, and a purge")
	db.exec(t, "ALTER TABLE orders ADD paid boolean DEFAULT true; ALTER TABLE orders_copy ADD paid boolean")
	awaitStatusText(s.pipeline, "shop", "the table has gained paid")
	withoutTags := strings.NewReplacer("  - {id: tags", "  # ", "{from: tags, to: tags-copy}, ", "")
	s.gale("apply", writeFile(t, s.file, withoutTags.Replace(fmt.Sprintf(followedShop, db.url, db.url, s.path("out.jsonl")))), "--drop-state", "--drop-positions").ok()
	db.awaitSame(t, "SELECT id, paid FROM orders", "SELECT id, paid FROM orders_copy")
	db.await(t, "SELECT count(*)::text FROM pg_replication_slots", "2")

	t.Log("a reading that has stalled lets go of the table")
	open, err := db.db.Begin() // the reading begins when this ends
	check(t, err)
	_, err = open.Exec("CREATE TABLE unfinished ()")
	check(t, err)
	db.exec(t, "ALTER TABLE orders ALTER paid DROP DEFAULT")
	awaitStatusText(s.pipeline, "shop", "waiting for the transactions")
	s.gale("deactivate", "shop").ok()
	check(t, open.Rollback())
	db.await(t, "SELECT count(*)::text FROM pg_locks JOIN pg_stat_activity USING (pid) WHERE relation = 'orders'::regclass AND backend_type = 'walsender'", "1")
	db.exec(t, "SET LOCAL lock_timeout = '30s'; ALTER TABLE orders ALTER amount TYPE numeric(12, 1)")
	s.gale("activate", "shop").ok()
	db.awaitSame(t, "SELECT id, amount FROM orders", "SELECT id, amount FROM orders_copy")

	t.Log("a purge while the server is down, and a restore")
	s.gale("kill", "shop").ok()
	s.gale("backup", s.path("backup")).ok()
	db.stop()
	purged := s.gale("kill", "shop", "--purge")
	purged.ok()
	expectText(t, purged.stderr, "gale goes on trying", "pg_drop_replication_slot")
	db.start()
	db.await(t, "SELECT slot_name::text FROM pg_replication_slots UNION ALL SELECT pubname::text FROM pg_publication")
	s.gale("restore", s.path("backup")).fails(`"orders.log" cannot go back`, "--allow-stale")
	s.gale("restore", s.path("backup"), "--allow-stale").ok()
	s.gale("kill", "shop", "--purge").ok()
}

func TestFollowingATableUnderGaleRun(t *testing.T) {
	t.Parallel()
	db := startLogicalPostgres(t)
	spout := func(table string) string {
		return fmt.Sprintf("type: postgres-cdc, with: {url: '%s', table: '%s'}", db.url, table)
	}
	db.exec(t, `CREATE DOMAIN price AS numeric(6, 2); CREATE TYPE mood AS ENUM ('ok');
		CREATE TABLE "Odd ""one""" (id int PRIMARY KEY, flag boolean, single real, exact price, cash money, raw bytea, at timestamptz, day date, never timestamp,
			doc jsonb, grid int[], names text[], mood mood, empty text, twice int GENERATED ALWAYS AS (2 * id) STORED);
		CREATE TABLE keyless (n int); CREATE VIEW seen AS SELECT 1;
		ALTER DATABASE postgres SET datestyle = 'German'; ALTER DATABASE postgres SET timezone = 'Asia/Kolkata'`)
	insert := `INSERT INTO "Odd ""one""" VALUES (%d, true, 0.1, 1.50, -1234.5, '\x00ff', '2026-03-01 10:00:00.5+01', '2026-03-01', 'infinity',
		'{"a": [1, 0.10]}', '{{1,2},{3,NULL}}', '{"a,b",NULL,"NULL"}', 'ok', '')`
	want := `{"id":%d,"flag":true,"single":0.1,"exact":1.50,"cash":-1234.50,"raw":"AP8=","at":"2026-03-01T09:00:00.5Z","day":"2026-03-01T00:00:00Z","never":"infinity",` +
		`"doc":{"a":[1,0.1]},"grid":[[1,2],[3,null]],"names":["a,b",null,"NULL"],"mood":"ok","empty":""}`
	db.exec(t, fmt.Sprintf(insert, 1))
	run := startTrial(t, spout(`Odd "one"`))
	run.await(fmt.Sprintf(want, 1))
	db.exec(t, fmt.Sprintf(insert, 2))
	run.await(fmt.Sprintf(want, 2))
	run.stop(2)
	db.await(t, "SELECT slot_name::text FROM pg_replication_slots UNION ALL SELECT pubname::text FROM pg_publication")

	data := filepath.Join(t.TempDir(), "data")
	run = startTrial(t, spout(`Odd "one"`), "--data-dir", data)
	run.await(`{"id":2`)
	run.stop(2)
	db.exec(t, `UPDATE "Odd ""one""" SET flag = false WHERE id = 1; DELETE FROM "Odd ""one""" WHERE id = 1`)
	run = startTrial(t, spout(`Odd "one"`), "--data-dir", data)
	run.await(`"revision":1`, `"revoked":true`)
	run.stop(2)

	for table, cause := range map[string]string{"keyless": "REPLICA IDENTITY FULL", "seen": "a view", "absent": `no table "absent"`} {
		file := writeFile(t, filepath.Join(t.TempDir(), "t.yaml"), "spouts: [{id: s, "+spout(table)+"}]\nbolts: [{id: p, type: print}]\nstreams: [{from: s, to: p}]")
		if said := runGale(t, nil, "check", file).fails(cause); strings.Contains(said, sqlPassword) {
			t.Errorf("the password is in %s", said)
		}
	}
}
