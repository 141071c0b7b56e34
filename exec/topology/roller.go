package topology

import "github.com/gale/gale/exec/internal/task"

// Roller is a sink that writes the output of many transactions at once, such as files that must not be tiny. Process only gathers, in memory.
// Until a roll is written its output is stored with the state, so a roller makes the topology run in transactions.
//
// A roll also ends at 64 MiB, at the end of input, when the spouts are held back, and after a rollback or a restart.
type Roller = task.Roller

// Prepared is what a Roller gathered in one transaction.
type Prepared = task.Prepared
