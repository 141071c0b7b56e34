package stormapi

import (
	"fmt"
	"net/netip"
	"os"
	"os/exec"
	"strconv"
	"strings"
)

// checkUser looks for a connection's other end among this user's sockets.
func checkUser(local, remote netip.AddrPort) error {
	listed, err := exec.Command("/usr/sbin/lsof", "-nP", "-Fn", "-a", "-u", strconv.Itoa(os.Getuid()), fmt.Sprint("-iTCP:", remote.Port())).Output()
	if err != nil {
		return fmt.Errorf("lsof cannot tell whose it is: %w", err)
	} else if !strings.Contains(string(listed), fmt.Sprintf("\nn%s->%s\n", remote, local)) {
		return errOtherUser
	}
	return nil
}
