package dataflow

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/gale/gale/exec/tuple"
)

// zipfLoad sends keys by Zipf's law, with exponent 1, and returns the busiest task's load over the mean.
func zipfLoad(seed uint64, tasks int, choose func(hash uint64) int) (imbalance float64, mostTasksForAKey int) {
	const keys, tuples = 10_000, 200_000
	random, weights, hashes, total := rand.New(rand.NewPCG(seed, 0)), make([]float64, keys), make([]uint64, keys), 0.0
	for rank := range weights {
		total += 1 / float64(rank+1)
		weights[rank], hashes[rank] = total, tuple.HashText(fmt.Sprint(seed, " ", rank))
	}
	load, reached := make([]int, tasks), make([][]int, keys)
	for range tuples {
		rank, _ := slices.BinarySearch(weights, random.Float64()*total)
		task := choose(hashes[rank])
		if load[task]++; !slices.Contains(reached[rank], task) {
			reached[rank] = append(reached[rank], task)
			mostTasksForAKey = max(mostTasksForAKey, len(reached[rank]))
		}
	}
	return float64(slices.Max(load)*tasks) / tuples, mostTasksForAKey
}

func TestPartialKeyEvensOutWhatFieldsCannot(t *testing.T) {
	const tasks = 16
	for seed := range uint64(8) {
		if imbalance, spread := zipfLoad(seed, tasks, NewPartialKey(tasks).Choose); imbalance > 1.1 || spread > 2 {
			t.Errorf("seed %d: the busiest has %.2f times the mean, and a key reached %d tasks", seed, imbalance, spread)
		}
	}
	if imbalance, spread := zipfLoad(0, tasks, func(hash uint64) int { return Owner(hash, tasks) }); imbalance < 1.6 || spread != 1 {
		t.Errorf("by fields: %.2f times the mean, and %d tasks", imbalance, spread)
	}
}

func TestAWindowHoldsAboutTheQueueTarget(t *testing.T) {
	for each, want := range map[time.Duration]int{time.Second: 2, time.Millisecond: 49, 10 * time.Nanosecond: 8 << 10} {
		var meter Meter
		bounds := BoundsFor(true, false, 1)
		window := bounds.Least
		for range 100 {
			size := BatchSize(window)
			meter.Add(size, time.Duration(size)*each)
			next := bounds.Window(window, size, meter.Cost(), 1)
			if next > window+size {
				t.Errorf("the window leapt from %d to %d", window, next)
			}
			window = next
		}
		if window != want {
			t.Errorf("at %s a tuple the window is %d, want %d", each, window, want)
		}
	}
}

func TestOneSlowBatchIsNotBelievedButTwoAre(t *testing.T) {
	var meter Meter
	meter.Add(2, time.Microsecond)
	usual := meter.Cost()
	if meter.Add(2, 20*time.Millisecond); meter.Cost() != usual {
		t.Errorf("after one slow batch the cost is %d, and was %d", meter.Cost(), usual)
	}
	if meter.Add(2, 20*time.Millisecond); meter.Cost() < 1000*usual {
		t.Errorf("after two slow batches the cost is %d, and was %d", meter.Cost(), usual)
	}
}

func TestALongPauseIsBelievedAtOnce(t *testing.T) {
	var meter Meter
	meter.Add(100, 100*time.Microsecond)
	meter.Add(100, 500*time.Millisecond)
	if window := BoundsFor(true, false, 1).Window(1000, 100, meter.Cost(), 1); window > 50 {
		t.Errorf("the window is %d", window)
	}
}

func TestAFewSlowBatchesDoNotMakeATaskLagButManyDo(t *testing.T) {
	const usual Cost = 16_000
	cost := Cost(0).Toward(usual)
	for range 8 {
		cost = cost.Toward(10 * usual)
	}
	if cost.Lags(usual) {
		t.Errorf("after 8 slow batches it lags, at %d", cost)
	}
	for range 24 {
		cost = cost.Toward(10 * usual)
	}
	if !cost.Lags(usual) {
		t.Errorf("after 32 it does not, at %d", cost)
	}
}
