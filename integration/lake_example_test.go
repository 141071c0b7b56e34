package integration

import (
	"encoding/binary"
	"fmt"
	"syscall"
	"testing"
	"time"
)

// avroOrder is a record of examples/lake/order.avsc, for an amount under 327.68.
func avroOrder(id, customer int64, cents uint16, placed time.Time) string {
	record := binary.AppendVarint(binary.AppendVarint(nil, id), customer)
	return string(binary.AppendVarint(binary.BigEndian.AppendUint16(binary.AppendVarint(record, 2), cents), placed.UnixMilli()))
}

func testTheLakeExample(t *testing.T, s *kafkaServer) {
	db, lake, first := startLogicalPostgres(t), t.TempDir(), time.Date(2026, 3, 1, 23, 0, 0, 0, time.UTC)
	db.exec(t, "CREATE TABLE customers (id int PRIMARY KEY, region text); INSERT INTO customers VALUES (1, 'north'), (2, 'south')")
	s.createLasting(t, "purchases", 1)
	produce(t, s.client(t), "purchases", 0, avroOrder(1, 1, 1050, first), avroOrder(2, 2, 200, first.Add(time.Hour)), avroOrder(3, 3, 1, first))
	data, env := t.TempDir(), []string{"BROKERS=" + s.address(), "SHOP_URL=" + db.url, "LAKE=" + lake}
	runUntilCommitted := func() {
		run := startLogged(t, galeCommand(t.Context(), t, env, "run", "../examples/lake/topology.yaml", "--data-dir", data))
		db.exec(t, "DROP TABLE IF EXISTS mark; CREATE TABLE mark AS SELECT pg_current_wal_lsn() AS lsn")
		run.await("reading purchases")
		db.exec(t, "UPDATE customers SET region = region; UPDATE mark SET lsn = pg_current_wal_lsn()")
		db.await(t, "SELECT count(*)::text FROM pg_replication_slots, mark WHERE confirmed_flush_lsn >= lsn", "1")
		check(t, run.cmd.Process.Signal(syscall.SIGINT))
		check(t, run.cmd.Wait())
	}
	runUntilCommitted()
	db.exec(t, "UPDATE customers SET region = 'east' WHERE id = 1; INSERT INTO customers VALUES (3, 'west')")
	runUntilCommitted()
	expectDuckDB(t, fmt.Sprintf(`SELECT concat_ws(' ', id, amount::decimal(6, 2), region, day) FROM (SELECT id, amount, region, day FROM '%s/*/*.parquet'
		GROUP BY ALL HAVING sum(if(revoked, -1, 1)) > 0) ORDER BY id`, lake), `["1 10.50 east 2026-03-01"]`, `["2 2.00 south 2026-03-02"]`, `["3 0.01 west 2026-03-01"]`)
}
