package daemon

import (
	"fmt"
	"math"
	"runtime"
	"strconv"

	"github.com/KimMachineGun/automemlimit/memlimit"
	"github.com/dustin/go-humanize"

	"github.com/gale/gale/conf"
)

// machineCores is read at the start, since package tuning may later use fewer.
var machineCores = runtime.GOMAXPROCS(0)

// machineCapacity returns what the machine has, or the container if that has less. Memory that cannot be read sets no bound.
func machineCapacity() conf.Resources {
	memory, _ := memlimit.FromSystem()
	if limit, err := memlimit.FromCgroup(); err == nil && limit < memory {
		memory = limit
	}
	return conf.Resources{CPU: 100 * machineCores, Memory: int(memory >> 20)}
}

func (c *Config) setCores(value string) error {
	cores, err := strconv.ParseFloat(value, 64)
	if inRange := cores >= 0.01 && cores <= 100_000; err != nil || !inRange {
		return fmt.Errorf("%q must be a number of cores from 0.01 to 100000", value)
	}
	c.Capacity.CPU = int(math.Round(100 * cores))
	return nil
}

func (c *Config) setMemory(value string) (err error) {
	c.Capacity.Memory, err = ParseMemory(value)
	return err
}

// ParseMemory returns a size in MiB, or for "" the machine's.
func ParseMemory(value string) (int, error) {
	if value == "" {
		return machineCapacity().Memory, nil
	}
	bytes, err := humanize.ParseBytes(value)
	if err != nil || bytes < 1<<20 {
		return 0, fmt.Errorf("%q must be a size of at least 1 MiB with its unit, such as 8GiB", value)
	}
	return int(bytes >> 20), nil
}
