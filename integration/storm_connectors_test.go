package integration

import (
	"fmt"
	"strconv"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
)

// stormsConnectors runs storm-kafka-client and storm-jdbc against their real servers, through kill -9.
func (s *kafkaServer) stormsConnectors(t *testing.T) {
	database, p, client := startPostgres(t), newPipeline(t), s.client(t)
	_, err := database.db.Exec("create table orders (n int primary key, at bigint)")
	check(t, err)
	s.create(t, "orders", 2)
	s.create(t, "copies", 1)
	p.feed = func(from, to int) {
		for n := from; n < to; n++ {
			client.Produce(t.Context(), &kgo.Record{Topic: "orders", Partition: int32(n % 2), Value: []byte(strconv.Itoa(n))}, nil)
		}
		check(t, client.Flush(t.Context()))
	}
	url := fmt.Sprintf("jdbc:postgresql://%s/postgres?user=gale&password=%s", database.address(), sqlPassword)
	p.gale("jar", jarsFlag(t, "storm-2.8", "storm-connectors"), sampleJar(t, "connectors", "storm-2.8", "storm-connectors"), "connectors.Orders", s.address(), url).ok()
	p.names = []string{"orders"}
	stored := func() error {
		var rows int
		if check(t, database.db.QueryRow("select count(*) from orders where at = n / 2").Scan(&rows)); rows != p.fed {
			return fmt.Errorf("the table has %d of %d rows", rows, p.fed)
		}
		return nil
	}
	p.feedMore(500)
	eventually(t, stored)
	p.feedMore(2000)
	p.killWorkers()
	eventually(t, stored)
	if committed := s.awaitNoLag(t, "orders", "orders"); committed != int64(p.fed) {
		t.Errorf("the group has committed %d of %d", committed, p.fed)
	}
	copies, seen := s.client(t, kgo.ConsumeTopics("copies")), []int(nil)
	p.await(func() ([]int, error) {
		copies.PollFetches(t.Context()).EachRecord(func(r *kgo.Record) {
			n, err := strconv.Atoi(string(r.Value))
			check(t, err)
			seen = append(seen, n)
		})
		return seen, nil
	}, false)
}
