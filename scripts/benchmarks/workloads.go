//go:build linux

package main

import (
	"slices"
	"strings"
)

var (
	wordCount = job{name: "wordcount"}

	loop        = plain("loop", job{name: "wordcount-loop"})
	gale        = local("gale", wordCount)
	galeUnacked = local("gale unacked", wordCount, "-c", "topology.guarantee=at-most-once")
	galeQUIC    = onNode("gale on two workers", wordCount, 1, 2)
	galeAt10k   = onNode("gale at 10k/s", wordCountWith("-rate", "10000"), 1, 2)
	galeAt50k   = onNode("gale at 50k/s", wordCountWith("-rate", "50000"), 1, 2)
	calls       = plain("ten calls", job{name: "chain-loop"})
	galeFused   = local("gale fused", job{name: "chain", flags: []string{"-grouping", "none"}})
	galeChain   = local("gale shuffled", job{name: "chain", flags: []string{"-grouping", "shuffle"}})
	galeIdle    = idleCluster("gale idle")

	moreTasks      = local("gale with 40 bolt tasks", wordCountWith("-tasks", "20"))
	moreKeys       = local("gale with 100k keys", job{name: "wordcount", words: 10 * usualWords})
	someHeld       = local("gale with 20k in flight", wordCountWith("-held", "20000"))
	moreHeld       = local("gale with 200k in flight", wordCountWith("-held", "200000"))
	oneTopology    = onNode("gale with 1 topology", wordCount, 1, 1)
	moreTopologies = onNode("gale with 10 topologies", wordCount, 10, 1)
	fewNodes       = onCluster(3)
	manyNodes      = onCluster(25)

	galePython  = galeWithScript("gale with Python", "split.py")
	galePystorm = galeWithScript("gale with pystorm", "split_pystorm.py")
	pystormFed  = fedFromFile("pystorm fed from files", "split_pystorm.py")

	galeExact   = local("gale exactly once", job{name: "wordcount-exact"}, "--data-dir", "data")
	galeWindows = local("gale windows", job{name: "windows"}, "--data-dir", "data")

	byPartialKey = local("gale by partial key", wordCountWith("-tasks", "16", "-grouping", "partial-key"))
	byFields     = local("gale by fields", wordCountWith("-tasks", "16"))
)

// Storm's settings are the best that were found for the word count.
const (
	roomy = "-XX:+UseParallelGC -Xms2g -Xmx2g"
	// On two cores, executors that sleep at once beat those that spin first.
	stormAlways = "stats.sample.rate=0.001 disable.loadaware.messaging=true " +
		"bolt.wait.progressive.level2.count=0 backpressure.wait.progressive.level2.count=0 "
	stormBulk  = stormAlways + "producer.batch.size=1000 batch.flush.interval.millis=10 "
	stormAcked = stormBulk + "acker.executors=2 max.spout.pending=20000 executor.receive.buffer.size=262144 "
	stormApart = stormAlways + "workers=2 acker.executors=2 max.spout.pending=2500 producer.batch.size=200 " +
		"transfer.batch.size=100 transfer.buffer.size=32768 "
	// Without batches, its latency is a quarter of that with them.
	stormPrompt = stormAlways + "workers=2 acker.executors=2 max.spout.pending=2500 transfer.buffer.size=32768 "
	// A shell bolt emits from a thread of its own, which Storm's batches do not allow.
	stormShell = stormAlways + "acker.executors=1 max.spout.pending=2000 "
)

var (
	flink        = onJVM("Flink", "flink", "wordcount", strings.Fields(roomy)...)
	flinkExact   = onJVM("Flink with checkpoints", "flink", "wordcount-exact", strings.Fields(roomy)...)
	flinkWindows = onJVM("Flink windows", "flink", "windows", strings.Fields(roomy)...)
	flinkSmall   = onJVM("Flink, small heap", "flink", "wordcount", "-XX:+UseParallelGC", "-Xmx64m")
	stormOne     = storm("Storm", "wordcount", roomy, stormAcked)
	stormSmall   = storm("Storm, small heap", "wordcount", "-XX:+UseParallelGC -Xms1g -Xmx1g", stormAcked)
	stormUnacked = storm("Storm unacked", "wordcount", roomy, stormBulk+"acker.executors=0")
	stormTwo     = storm("Storm on two workers", "wordcount", roomy, stormApart)
	stormAt10k   = storm("Storm at 10k/s", "wordcount", roomy+" -Drate=10000", stormPrompt)
	stormAt50k   = storm("Storm at 50k/s", "wordcount", roomy+" -Drate=50000", stormPrompt)
	stormPython  = stormWithScript("Storm with Python", "split.py", stormShell)
	stormChain   = storm("Storm shuffled", "chain", roomy, stormAcked)
)

func wordCountWith(flags ...string) job { return job{name: "wordcount", flags: flags} }

// workload is some comparisons. One on request is left out of a full run.
type workload struct {
	name        string
	comparisons []comparison
	onRequest   bool
	// mean, if set, is the target for the geometric mean of its ratios of rates.
	mean float64
}

// comparison is one row of the table: a figure of ours and, if there is one, what it is held against.
// The target is for their ratio, or else for the figure itself.
type comparison struct {
	figure        figure
	ours, against *contestant
	least, most   float64
}

var workloads = []workload{
	{name: "wordcount", comparisons: []comparison{
		{figure: rate, ours: gale, against: loop, least: 0.95},
		{figure: rate, ours: gale, against: flink, least: 3},
		{figure: rate, ours: gale, against: stormOne, least: 20},
	}},
	{name: "wordcount-quic", comparisons: []comparison{
		{figure: rate, ours: galeQUIC, against: loop, least: 0.6},
		{figure: rate, ours: galeQUIC, against: stormTwo, least: 10},
	}},
	{name: "wordcount-unacked", comparisons: []comparison{
		{figure: rate, ours: galeUnacked, against: loop, least: 1.1},
		{figure: rate, ours: galeUnacked, against: stormUnacked, least: 3},
	}},
	{name: "wordcount-exact", comparisons: []comparison{{figure: rate, ours: galeExact, against: flinkExact, least: 4}}},
	{name: "wordcount-yaml", comparisons: yamlComparisons},
	{name: "logs", comparisons: logsComparisons},
	{name: "windows", comparisons: []comparison{{figure: rate, ours: galeWindows, against: flinkWindows, least: 3}}},
	{name: "state", comparisons: stateComparisons},
	{name: "state-memory", comparisons: stateMemoryComparisons},
	{name: "state-growth", onRequest: true, comparisons: stateGrowthComparisons},
	{name: "latency", comparisons: []comparison{
		// A contestant that falls short of the rate has a backlog, and its latency is only the length of the round.
		{figure: rate, ours: galeAt10k, against: stormAt10k},
		{figure: rate, ours: galeAt50k, against: stormAt50k},
		{figure: p50, ours: galeAt10k, against: stormAt10k},
		{figure: p99, ours: galeAt10k, against: stormAt10k, most: 0.2},
		{figure: cpu, ours: galeAt10k, against: stormAt10k, most: 1},
		{figure: p50, ours: galeAt50k, against: stormAt50k},
		{figure: p99, ours: galeAt50k, against: stormAt50k, most: 0.2},
	}},
	{name: "chain", comparisons: []comparison{
		{figure: hop, ours: galeFused, against: calls, most: 4},
		{figure: hop, ours: galeChain, against: stormChain, most: 0.2},
	}},
	{name: "recovery", comparisons: []comparison{
		{figure: gap, ours: workerLost, most: 2},
		{figure: gap, ours: nodeLost, most: 3},
		{figure: gap, ours: leaderLost, most: 3},
		{figure: gap, ours: swapped, most: 1},
	}},
	{name: "python", comparisons: []comparison{
		{figure: rate, ours: galePython, against: stormPython, least: 5},
		{figure: rate, ours: galePystorm, against: pystormFed, least: 0.8},
	}},
	{name: "java", comparisons: javaComparisons},
	{name: "nexmark", onRequest: true, comparisons: nexmarkComparisons(), mean: 3},
	{name: "failures", comparisons: failureComparisons()},
	{name: "etl", comparisons: etlComparisons},
	{name: "parquet", comparisons: parquetComparisons},
	{name: "postgres", onRequest: true, comparisons: postgresComparisons},
	{name: "mysql", onRequest: true, comparisons: mySQLComparisons},
	{name: "kafka", onRequest: true, comparisons: kafkaComparisons},
	{name: "drpc", comparisons: drpcComparisons},
	{name: "footprint", comparisons: []comparison{
		{figure: memory, ours: gale, against: flinkSmall, most: 0.3},
		{figure: rate, ours: flinkSmall, against: flink, least: 0.9},
		{figure: memory, ours: gale, against: stormSmall, most: 0.2},
		{figure: rate, ours: stormSmall, against: stormOne, least: 0.9},
		{figure: start, ours: gale, against: flinkSmall, most: 0.1},
		{figure: start, ours: gale, against: stormSmall, most: 0.1},
		{figure: idle, ours: galeIdle, most: 0.01},
	}},
	{name: "growth", comparisons: slices.Concat(
		tenfold(moreTasks, gale), tenfold(moreKeys, gale), tenfold(moreHeld, someHeld), tenfold(moreTopologies, oneTopology),
		[]comparison{{figure: cpu, ours: manyNodes, against: fewNodes, most: 4}, {figure: memory, ours: manyNodes, against: fewNodes, most: 25.0 / 3}})},
	{name: "skew", onRequest: true, comparisons: []comparison{
		hotKeyComparison,
		{figure: imbalance, ours: byPartialKey, most: 1.1},
		{figure: imbalance, ours: byFields},
	}},
	{name: "distant", onRequest: true, comparisons: []comparison{
		{figure: rate, ours: behindDelay}, {figure: crossed, ours: behindDelay},
		{figure: rate, ours: behindLoss}, {figure: crossed, ours: behindLoss},
	}},
}

func tenfold(grown, usual *contestant) []comparison {
	return []comparison{{figure: cpu, ours: grown, against: usual, most: 1.5}, {figure: memory, ours: grown, against: usual, most: 10}}
}

func (w workload) contestants() (all []*contestant) {
	for _, c := range w.comparisons {
		if all = append(all, c.ours); c.against != nil {
			all = append(all, c.against)
		}
	}
	return all
}
