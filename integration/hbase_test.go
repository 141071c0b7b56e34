package integration

import (
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"
	"github.com/sirupsen/logrus"
	"github.com/tsuna/gohbase"
	"github.com/tsuna/gohbase/hrpc"
)

// startHBase starts a master, ZooKeeper and two region servers in one process. Its regions split when they are tiny.
func startHBase(t *testing.T) *server {
	s := newServer(t)
	logrus.SetOutput(io.Discard)
	zk.DefaultLogger = logrus.StandardLogger()
	site := "<configuration>"
	for name, value := range map[string]any{
		"hbase.tmp.dir": s.dir, "hbase.rootdir": "file://" + s.path("data"), "fs.file.impl": "org.apache.hadoop.fs.RawLocalFileSystem",
		"hbase.unsafe.stream.capability.enforce": false, "hbase.wal.provider": "filesystem", "hbase.table.sanity.checks": false,
		"hbase.zookeeper.quorum": "127.0.0.1", "hbase.zookeeper.property.clientPort": s.port,
		"hbase.master.port": 0, "hbase.regionserver.port": 0, "hbase.master.info.port": -1, "hbase.regionserver.info.port": -1,
		"hbase.master.hostname": "localhost", "hbase.unsafe.regionserver.hostname": "localhost",
		"hbase.master.ipc.address": "127.0.0.1", "hbase.regionserver.ipc.address": "127.0.0.1",
		"hbase.server.keyvalue.maxsize": 100_000, "hbase.regionservers": 2, "hbase.master.wait.on.regionservers.mintostart": 2, "hbase.regionserver.msginterval": 500,
		"hbase.master.wait.on.regionservers.timeout": 500, "hbase.master.wait.on.regionservers.interval": 300,
		"hbase.regionserver.region.split.policy": "org.apache.hadoop.hbase.regionserver.KeyPrefixRegionSplitPolicy",
		"hbase.increasing.policy.initial.size":   100_000, "hbase.hregion.memstore.flush.size": 200_000, "hbase.hregion.memstore.block.multiplier": 100,
	} {
		site += fmt.Sprintf("<property><name>%s</name><value>%v</value></property>\n", name, value)
	}
	writeFile(t, s.path("hbase-site.xml"), site+"</configuration>")
	writeFile(t, s.path("log4j.properties"), "log4j.rootLogger=WARN,out\nlog4j.logger.org.apache.zookeeper=ERROR\n"+
		"log4j.appender.out=org.apache.log4j.ConsoleAppender\nlog4j.appender.out.layout=org.apache.log4j.SimpleLayout\n")
	s.command = s.java("hbase", "-Dorg.apache.hbase.thirdparty.io.netty.tryReflectionSetAccessible=true")
	for _, opened := range []string{"java.nio", "sun.nio.ch", "java.lang", "java.lang.reflect", "jdk.internal.ref", "jdk.internal.misc", "java.util", "java.io"} {
		s.command = append(s.command, "--add-opens=java.base/"+opened+"=ALL-UNNAMED")
	}
	s.command = append(s.command, "org.apache.hadoop.hbase.master.HMaster", "start")
	s.ready = func() error {
		if err := s.listens(); err != nil {
			return err
		}
		_, err := scanAll(s, "hbase:namespace")
		return err
	}
	s.start()
	return s
}

func scanAll(s *server, table string) (cells []*hrpc.Cell, _ error) {
	client := gohbase.NewClient(s.address())
	ctx, cancel := context.WithTimeout(s.t.Context(), 10*time.Second)
	defer cancel()
	request, _ := hrpc.NewScanStr(ctx, table)
	for scanner := client.Scan(request); ; {
		row, err := scanner.Next()
		if errors.Is(err, io.EOF) {
			client.Close()
			return cells, nil
		} else if err != nil {
			s.t.Cleanup(client.Close) // it may still be dialling, and its Close races with that
			return nil, err
		}
		cells = append(cells, row.Cells...)
	}
}

func createTable(t *testing.T, admin gohbase.AdminClient, table string) {
	eventually(t, func() error {
		return admin.CreateTable(hrpc.NewCreateTable(t.Context(), []byte(table), map[string]map[string]string{"cf": {"BLOCKSIZE": "4096"}}))
	})
}

func putRow(t *testing.T, client gohbase.Client, table string, shard int, seconds int64, value string, options ...func(hrpc.Call) error) error {
	key := append(binary.BigEndian.AppendUint32([]byte{byte(shard)}, uint32(seconds)), value...)
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	put, _ := hrpc.NewPut(ctx, []byte(table), key, map[string]map[string][]byte{"cf": {"c": []byte(value), "other": []byte("x")}}, options...)
	_, err := client.Put(put)
	return err
}

// regionsOf returns the encoded names of a table's regions, including any that have split.
func regionsOf(s *server, table string) (names []string) {
	cells, _ := scanAll(s, "hbase:meta")
	for _, cell := range cells {
		if row := string(cell.Row); strings.HasPrefix(row, table+",") && string(cell.Qualifier) == "state" && string(cell.Value) == "OPEN" {
			names = append(names, row[len(row)-33:len(row)-1])
		}
	}
	return names
}

func (p *pipeline) hbaseValues() (numbers []int, _ error) {
	for _, line := range p.written() {
		var row struct {
			Sharding   int
			Key, Value []byte
		}
		check(p.t, json.Unmarshal([]byte(line), &row))
		n, err := strconv.Atoi(string(row.Value))
		if err != nil || row.Sharding != int(row.Key[0]) {
			p.t.Fatalf("got %+v", row)
		}
		numbers = append(numbers, n)
	}
	return numbers, nil
}

func TestHBase(t *testing.T) {
	t.Parallel()
	s := startHBase(t)
	admin := gohbase.NewAdminClient(s.address())
	for _, table := range []string{"source", "sink", "range", "storm-hbase", "wide"} {
		createTable(t, admin, table)
	}
	const epoch, shards = 1341921600, 40
	t.Run("a range has both its ends, and rewinds when it changes", func(t *testing.T) {
		client, dir := gohbase.NewClient(s.address()), t.TempDir()
		defer client.Close()
		for second := range 5 {
			check(t, putRow(t, client, "range", 200+second, epoch+int64(second), fmt.Sprint(second)))
		}
		writeFile(t, filepath.Join(dir, "hbase.properties"), "hbase.table.sharding = 256\r\nhbase.table.name=range\r\nhbase.table.scanner_cache=1\r\n")
		file := writeFile(t, filepath.Join(dir, "range.yaml"), "spouts: [{id: rows, type: hbase, with: {zookeeper: '"+s.address()+
			"', lag: 1s, properties: [storm.properties, hbase.properties]}}]\nbolts: [{id: print, type: print}]\nstreams: [{from: rows, to: print}]")
		for _, run := range []struct{ stop, rows int }{{3, 3}, {3, 0}, {2, 2}} {
			writeFile(t, filepath.Join(dir, "storm.properties"),
				fmt.Sprintf("storm.topolopy.workers=8\nstorm.spout.tasks=2\nspout.start_timestamp=%d\nspout.stop_timestamp=%d\n", epoch+1, epoch+run.stop))
			printed := runGale(t, nil, "run", file, "--data-dir", filepath.Join(dir, "data")).ok()
			if strings.Count(printed, "sharding") != run.rows || run.rows > 0 && !strings.Contains(printed, `"sharding":201`) {
				t.Errorf("up to second %d, want %d rows:\n%s", run.stop, run.rows, printed)
			}
		}
	})
	t.Run("a row that is written behind the cursor is found once", func(t *testing.T) {
		createTable(t, admin, "stragglers")
		client, dir := gohbase.NewClient(s.address()), t.TempDir()
		defer client.Close()
		for _, run := range []struct {
			late     string
			seconds  []int64
			printed  int
			rejected bool
		}{{"reject", []int64{1, 5, 9}, 3, false}, {"reject", []int64{2, 3, 10}, 1, true}, {"emit", []int64{4}, 1, false}, {"emit", nil, 0, false}} {
			for _, second := range run.seconds {
				check(t, putRow(t, client, "stragglers", 0, epoch+second, fmt.Sprint(second)))
			}
			if run.late == "emit" {
				time.Sleep(100 * time.Millisecond) // a sweep leaves the last half of a lag for the next
			}
			r := runGale(t, nil, "run", "--data-dir", filepath.Join(dir, "data"), writeFile(t, filepath.Join(dir, "late.yaml"), fmt.Sprintf(`
spouts: [{id: rows, type: hbase, with: {zookeeper: '%s', table: stragglers, shards: 1, start_timestamp: %d, stop_timestamp: %d, lag: 200ms, page: 1, late: %s}}]
bolts: [{id: print, type: print}]
streams: [{from: rows, to: print}]`, s.address(), epoch, epoch+60, run.late)))
			if rejected := strings.Contains(r.stderr, "read past it"); strings.Count(r.stdout, "sharding") != run.printed || rejected != run.rejected {
				t.Errorf("%+v:\n%s%s", run, r.stdout, r.stderr)
			}
		}
	})
	t.Run("a decimal keeps its digits", func(t *testing.T) {
		createTable(t, admin, "decimal")
		runDecimal(t, fmt.Sprintf("type: hbase, with: {zookeeper: '%s', table: decimal, key: k, columns: {c: v}}", s.address()))
		cells, err := scanAll(s, "decimal")
		check(t, err)
		expectEqual(t, []string{string(cells[0].Row) + "0", string(cells[0].Value)}, longDecimal, longDecimal)
	})
	t.Run("revisions", func(t *testing.T) {
		createTable(t, admin, "revised")
		runRevised(revisedFolder(t, "named: type: filter, with: {where: who != nil}",
			fmt.Sprintf("named to put: type: hbase, with: {zookeeper: '%s', table: revised, key: who, columns: {c: total}}", s.address())))
		cells, err := scanAll(s, "revised")
		check(t, err)
		var got []string
		for _, cell := range cells {
			got = append(got, string(cell.Row)+string(cell.Value))
		}
		expectEqual(t, got, "A1", "a3", "c7", "e1")
	})
	t.Run("a reply that is lost skips no row", func(t *testing.T) { testLostScanReply(t, s) })
	t.Run("a cell over the server's limit is rejected alone", func(t *testing.T) {
		createTable(t, admin, "limited")
		r := runLines(t, fmt.Sprintf(`{"k":"a","v":1}%[2]s{"k":"b","v":"%[1]s"}%[2]s{"k":"b","v":2}%[2]s{"k":"c","v":"%[1]s"}`, strings.Repeat("x", 110_000), "\n"), "k,v",
			fmt.Sprintf("type: hbase, with: {zookeeper: '%s', table: limited, key: k}", s.address()), false)
		expectText(t, r.ok()+r.stderr, "rejected", "exceeds limit")
		if cells, err := scanAll(s, "limited"); err != nil || len(cells) != 2 || string(cells[0].Value)+string(cells[1].Value) != "12" {
			t.Errorf("the table has %d cells: %v", len(cells), err)
		}
	})
	t.Run("the example follows what it fills, and a late row", func(t *testing.T) {
		p, client := newPipeline(t), gohbase.NewClient(s.address())
		defer client.Close()
		env := []string{"GALE_DATA_DIR=" + p.dir, "ZOOKEEPER=" + s.address(), "LINES_FILE=" + writeFile(t, p.path("words"), "hello\n")}
		r := startTrial(t, fmt.Sprintf("type: hbase, with: {zookeeper: '%s', table: storm-hbase, shards: 1}", s.address()))
		now := time.Now().Unix()
		check(t, errors.Join(putRow(t, client, "storm-hbase", 0, now-200, "old"), putRow(t, client, "storm-hbase", 0, now-60, "one")))
		r.await(`"value":"b25l"`)
		check(t, putRow(t, client, "storm-hbase", 0, time.Now().Unix()+2, "two"))
		check(t, putRow(t, client, "storm-hbase", 0, time.Now().Unix()-2, "late"))
		runGale(t, env, "run", "../examples/hbase/fill.yaml").ok()
		runGale(t, env, "submit", "../examples/hbase/follow.yaml", "-c", "topology.workers=1").ok()
		r.await(`"value":"bGF0ZQ=="`, `"value":"dHdv"`)
		eventually(t, func() error {
			logs, _ := filepath.Glob(filepath.Join(p.dir, "logs", "*.log"))
			for _, log := range logs {
				if text, _ := os.ReadFile(log); strings.Contains(string(text), `"line":"hello"`) {
					return nil
				}
			}
			return errors.New("the line has not been printed")
		})
		if said := r.await(""); strings.Contains(said, `"value":"b2xk"`) {
			t.Errorf("a row from before the last three minutes came:\n%s", said)
		}
	})
	t.Run("kills, splits, moves and a restart", func(t *testing.T) {
		p := newPipeline(t)
		p.feed = func(from, to int) {
			client := gohbase.NewClient(s.address(), gohbase.FlushInterval(time.Millisecond))
			defer client.Close()
			var writers sync.WaitGroup
			for shard := range shards { // each shard's keys only rise
				writers.Go(func() {
					for n := from + shard; n < to; n += shards {
						if err := putRow(t, client, "source", shard, epoch+int64(n), fmt.Sprint(n)); err != nil {
							t.Error(err)
							return
						}
					}
				})
			}
			writers.Wait()
		}
		p.submitSink(fmt.Sprintf("type: hbase, with: {zookeeper: '%s', table: sink, key: n}", s.address()))
		p.submitSource(fmt.Sprintf("type: hbase, with: {zookeeper: '%s', table: source, shards: %d, start_timestamp: %d, page: 20, lag: 1s}", s.address(), shards, epoch))
		p.survive(p.outage(s), p.hbaseValues, true)
		eventually(t, func() error {
			if regions := regionsOf(s, "source"); len(regions) < 2 {
				return fmt.Errorf("the table has not split: %q", regions)
			}
			return nil
		})
		p.feedMore(1000)
		eventually(t, func() error {
			regions := regionsOf(s, "source")
			if len(regions) == 0 { // any of them may have split again
				return errors.New("no region is open")
			}
			move, _ := hrpc.NewMoveRegion(t.Context(), []byte(regions[0]))
			return gohbase.NewAdminClient(s.address()).MoveRegion(move)
		})
		p.gale("rebalance", "source", "-e", "source=1").ok()
		p.feedMore(1000)
		p.await(p.hbaseValues, true)
		p.await(func() (numbers []int, _ error) {
			cells, err := scanAll(s, "sink")
			for _, cell := range cells {
				if n, _ := strconv.Atoi(string(cell.Value)); string(cell.Row) == string(cell.Value) {
					numbers = append(numbers, n)
				}
			}
			return numbers, err
		}, true)
	})
}

// testLostScanReply has gale reach the region servers, which call themselves localhost, through proxies that cut one connection.
func testLostScanReply(t *testing.T, s *server) {
	const rows, epoch = 3000, 1341921600
	client := gohbase.NewClient(s.address(), gohbase.FlushInterval(time.Millisecond))
	defer client.Close()
	var writers sync.WaitGroup
	for writer := range 50 {
		writers.Go(func() {
			for n := writer; n < rows; n += 50 {
				key := binary.BigEndian.AppendUint32([]byte{0}, uint32(epoch+n))
				put, _ := hrpc.NewPut(t.Context(), []byte("wide"), key, map[string]map[string][]byte{"cf": {"c": make([]byte, 5000)}})
				if _, err := client.Put(put); err != nil {
					t.Error(err)
				}
			}
		})
	}
	writers.Wait()
	quorum, _, err := zk.Connect([]string{s.address()}, patience)
	check(t, err)
	defer quorum.Close()
	regionServers, _, err := quorum.Children("/hbase/rs")
	check(t, err)
	var cut atomic.Bool
	for _, name := range regionServers {
		port := strings.Split(name, ",")[1]
		startProxy(t, "127.0.0.2:"+port, "127.0.0.1:"+port, func(client io.Writer, server io.Reader) {
			if _, err := io.CopyN(client, server, 3_000_000); err == nil && cut.Swap(true) {
				unchanged(client, server)
			}
		})
	}
	inside, _ := withHosts(t, "127.0.0.2 localhost\n")
	printed := runGaleIn(t, inside, nil, "run", writeFile(t, filepath.Join(t.TempDir(), "wide.yaml"), fmt.Sprintf(`
spouts: [{id: rows, type: hbase, with: {zookeeper: '%s', table: wide, shards: 1, start_timestamp: %d, stop_timestamp: %d, lag: 1s}}]
bolts: [{id: print, type: print}]
streams: [{from: rows, to: print}]`, s.address(), epoch, epoch+rows))).ok()
	keys := map[string]bool{}
	for line := range strings.Lines(printed) {
		var row struct{ Key string }
		check(t, json.Unmarshal([]byte(line), &row))
		keys[row.Key] = true
	}
	if lines := strings.Count(printed, "\n"); len(keys) != rows || lines != rows || !cut.Load() {
		t.Errorf("%d lines hold %d of %d rows; a connection was cut: %t", lines, len(keys), rows, cut.Load())
	}
}
