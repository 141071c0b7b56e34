package conf

import "fmt"

// A worker keeps about 30 KiB for each executor, and 1 KiB for each pair that a stream connects.
const (
	MaxExecutorsAWorker = 4096
	MaxPairsAWorker     = 1_000_000
)

// crowding refuses a topology that its workers could not hold. With their number unset, there may be only one.
func (t *Topology) crowding() error {
	executorsOf, executors, pairs := map[string]int{}, 0, 0
	for _, x := range t.Executors() {
		executorsOf[x.Component]++
		executors++
	}
	for _, c := range t.Components {
		for _, in := range c.Inputs {
			pairs += executorsOf[in.From] * executorsOf[c.ID]
		}
	}
	workers := max(t.Settings().Workers, 1)
	const advice = "for each worker; lower the parallelism, or set " + KeyWorkers + " to at least %d"
	switch {
	case executors > workers*MaxExecutorsAWorker:
		return &Problem{Message: fmt.Sprintf("the topology has %d executors, more than the limit of %d executors "+advice,
			executors, MaxExecutorsAWorker, (executors-1)/MaxExecutorsAWorker+1)}
	case pairs > workers*MaxPairsAWorker:
		return &Problem{Message: fmt.Sprintf("the streams connect %d pairs of executors, more than the limit of %d "+advice,
			pairs, MaxPairsAWorker, (pairs-1)/MaxPairsAWorker+1)}
	}
	return nil
}
