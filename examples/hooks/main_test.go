package main

import (
	"database/sql"
	"net"
	"path/filepath"
	"regexp"
	"strconv"
	"testing"
	"time"

	"github.com/gale/gale/exec/topologytest"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestEveryRowIsStoredAndReported(t *testing.T) {
	server, err := net.ListenPacket("udp", "127.0.0.1:0")
	check(t, err)
	defer server.Close()
	path := filepath.Join(t.TempDir(), "squares.db")
	topologytest.Run(t, build().Set("database", path).Set("statsd", server.LocalAddr().String()),
		func(_ *testing.T, c *topologytest.Cluster) { c.WaitEnded() })

	db, err := sql.Open("sqlite", path)
	check(t, err)
	defer db.Close()
	var sum int
	if check(t, db.QueryRow("SELECT sum(square) FROM squares").Scan(&sum)); sum != 338350 {
		t.Errorf("the squares add up to %d", sum)
	}
	check(t, server.SetReadDeadline(time.Now().Add(time.Minute)))
	pattern, packet := regexp.MustCompile(`^gale\.store\.\d\.acked:(\d+)\|c`), make([]byte, 512)
	for reported := 0; reported != 100; {
		n, _, err := server.ReadFrom(packet)
		check(t, err)
		if match := pattern.FindSubmatch(packet[:n]); match != nil {
			acked, _ := strconv.Atoi(string(match[1]))
			reported += acked
		}
	}
}
