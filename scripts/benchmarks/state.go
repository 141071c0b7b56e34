//go:build linux

package main

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/gale/gale/scripts/benchmarks/round"
)

const stateKeys = 20_000_000

// The JVM is given what leaves the whole process within 512 MiB.
const (
	flinkOnDisk = "-XX:+UseParallelGC -Xms128m -Xmx128m -XX:ReservedCodeCacheSize=40m -XX:CICompilerCount=2 -Xss256k -Dbackend=rocksdb -Dmanaged=160m -Dcheckpoints=1s"
	// A snapshot of the heap takes several seconds, so more checkpoints would only slow it.
	flinkOnHeap = "-XX:+UseParallelGC -Xms6g -Xmx6g -Dcheckpoints=10s"
)

var (
	stateComparisons       = slices.Concat(onDisk("state"), onDisk("state-sum"))
	stateMemoryComparisons = slices.Concat(inMemory("state"), inMemory("state-sum"))
	stateGrowthComparisons = slices.Concat(growing("count"), growing("window"), growing("join"), growing("dedupe"))
)

func onDisk(name string) []comparison {
	ours, theirs := galeWithState(name+" in 512 MiB", name, "--memory", "512MiB"), flinkWithState(name+" on RocksDB", name, flinkOnDisk)
	return []comparison{
		{figure: rate, ours: ours, against: theirs, least: 3},
		{figure: memory, ours: ours, most: 512 << 20},
		{figure: memory, ours: theirs, most: 512 << 20},
		{figure: commitGap, ours: ours, most: 1},
	}
}

func inMemory(name string) []comparison {
	ours, theirs := galeWithState(name, name), flinkWithState(name+" on the heap", name, flinkOnHeap)
	return []comparison{
		{figure: rate, ours: ours, against: theirs, least: 3},
		{figure: memoryAKey, ours: ours, most: 50},
		{figure: commitGap, ours: ours, most: 1},
	}
}

// galeWithState warms up for long enough to have applied and compacted some of what it then measures.
func galeWithState(title, name string, options ...string) *contestant {
	j := job{name: name, flags: []string{"-keys", fmt.Sprint(stateKeys), "-warm", "20"}}
	return local("gale, "+title, j, append(options, "--data-dir", "data")...).allowed(10 * time.Minute)
}

func flinkWithState(title, name, options string) *contestant {
	return onJVM("Flink, "+title, "flink", name, append(strings.Fields(options), fmt.Sprint("-Dkeys=", stateKeys))...).allowed(10 * time.Minute)
}

// sumOfCounts returns the sum of every count that the state jobs write, which is right only if each was read right.
func sumOfCounts(updates int64) map[string]int64 {
	counts, sum := make([]uint16, stateKeys), int64(0)
	for n := range updates {
		key := round.StateKey(n, stateKeys)
		counts[key]++
		sum += int64(counts[key])
	}
	return map[string]int64{"sum": sum}
}

// growing compares the CPU for each tuple at ten times the keys, at both ends of the range.
func growing(operator string) []comparison {
	with := func(keys int64) *contestant {
		want := map[string]int64{"rows": keys, "keys": keys * (keys - 1) / 2, "counts": 0}
		switch operator {
		case "count":
			want = map[string]int64{"rows": 2 * keys, "keys": keys * (keys - 1), "counts": 3 * keys}
		case "window":
			want["counts"] = 2 * keys
		}
		j := job{name: "keys-" + operator, flags: []string{"-keys", fmt.Sprint(keys)}, answer: func(int64) map[string]int64 { return want }}
		return local(fmt.Sprintf("%s of %d keys", operator, keys), j, "--data-dir", "data").allowed(20 * time.Minute)
	}
	return []comparison{
		{figure: cpu, ours: with(1_000_000), against: with(100_000), most: 1.5},
		{figure: cpu, ours: with(stateKeys), against: with(stateKeys / 10), most: 1.5},
	}
}
