package stormapi

import (
	"errors"
	"net"
	"net/netip"
	"os"

	"github.com/prometheus/procfs"
)

// checkUser looks up the owner of a connection's other end in the kernel's table of sockets.
func checkUser(local, remote netip.AddrPort) error {
	proc, err := procfs.NewDefaultFS()
	if err != nil {
		return err
	}
	is := func(ip net.IP, port uint64, address netip.AddrPort) bool {
		return ip.Equal(address.Addr().AsSlice()) && port == uint64(address.Port())
	}
	sockets, err := proc.NetTCP() //nolint:staticcheck // one look for each connection needs no netlink
	more, _ := proc.NetTCP6()     //nolint:staticcheck // nor does this; a kernel may have no IPv6
	for _, s := range append(sockets, more...) {
		// A socket that has been closed is listed as root's, with no inode.
		if is(s.LocalAddr, s.LocalPort, remote) && is(s.RemAddr, s.RemPort, local) && s.Inode != 0 && s.UID == uint64(os.Getuid()) {
			return nil
		}
	}
	return errors.Join(err, errOtherUser)
}
