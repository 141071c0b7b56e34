package child

import (
	"os"
	"syscall"
)

func executable() (string, error) { return os.Executable() }

// On macOS a process cannot adopt orphans, so the guard reaches only the command's group.
func adopt() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setpgid: true} }

func killAdopted() {}
