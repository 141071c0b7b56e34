package integration

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/gale/gale/node/api"
)

// testKafkaLag holds a bolt shut, so that the spout has fetched records of which none is done.
func testKafkaLag(t *testing.T, s *kafkaServer) {
	p, producer := newPipeline(t), s.client(t)
	s.create(t, "undone", 3)
	for partition, records := range []int{70, 0, 50} {
		produce(t, producer, "undone", int32(partition), slices.Repeat([]string{"x"}, records)...)
	}
	writeFile(t, p.path("undone/gate.py"), fmt.Sprintf(`import os, storm, time
class Gate(storm.BasicBolt):
    def process(self, tup):
        while not os.path.exists(%q):
            time.sleep(0.05)
Gate().run()
`, p.path("open")))
	p.submit("undone", fmt.Sprintf(`config: {topology.message.timeout.secs: 600, topology.subprocess.timeout.secs: 600}
spouts: [{id: source, parallelism: 2, type: kafka, with: {brokers: '%s', topics: undone}}]
bolts: [{id: gate, command: [python3, gate.py], stateless: true}]
streams: [{from: source, to: gate}]`, s.address()))
	token := strings.TrimSpace(p.gale("token").ok())
	expectLag := func(want api.Lag, seconds, shown string) {
		t.Helper()
		awaitFigures(t, p.client(token), "undone", func(f api.Figures) error {
			if *f.Now.Lag != want {
				return fmt.Errorf("the lag is %+v, want %+v", *f.Now.Lag, want)
			}
			return nil
		})
		const labels = `{component="source",kind="spout",topology="undone"} `
		p.awaitPage("/metrics", token, fmt.Sprintln("gale_lag_records"+labels[:len(labels)-1], want.Records), "gale_lag_seconds"+labels+seconds+"\n", "gale_lag_unknown"+labels+"0\n")
		awaitText(t, func() string { return p.gale("top", "undone").ok() }, " "+shown+"\n")
	}
	expectLag(api.Lag{Records: 120, Stalled: true}, "+Inf", "120 (stalled)")
	produce(t, producer, "undone", 1, "x", "x", "x")
	expectLag(api.Lag{Records: 123, Stalled: true}, "+Inf", "123 (stalled)")
	writeFile(t, p.path("open"), "")
	awaitAcked(p.node, "undone", "gate", 123)
	expectLag(api.Lag{}, "0", "0")
}
