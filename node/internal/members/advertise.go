package members

import (
	"context"
	"net"
	"net/netip"
	"slices"
	"time"
)

// resolve returns the addresses of a HOST:PORT, with those of IPv4 first.
func resolve(ctx context.Context, address string) (addresses []netip.AddrPort, _ error) {
	host, service, err := net.SplitHostPort(address)
	if err != nil {
		return nil, err
	}
	port, err := net.DefaultResolver.LookupPort(ctx, "udp", service)
	if err != nil {
		return nil, err
	}
	ips, err := net.DefaultResolver.LookupNetIP(ctx, "ip", host)
	for _, ip := range ips {
		addresses = append(addresses, netip.AddrPortFrom(ip.Unmap().WithZone(""), uint16(port)))
	}
	slices.SortStableFunc(addresses, func(a, b netip.AddrPort) int { return a.Addr().BitLen() - b.Addr().BitLen() })
	return addresses, err
}

// followName moves this node to the address that its advertised name has now. The answer at the start may have been
// stale, as for a restarted pod. A memberlist cannot change its own address, so a new one takes its place.
func (l *List) followName(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, rejoinInterval)
	defer cancel()
	addresses, err := resolve(ctx, l.Advertise)
	current, _ := l.Address(l.Endpoint.Node())
	if err != nil || slices.ContainsFunc(addresses, func(a netip.AddrPort) bool { return a.String() == current }) {
		return
	}
	l.Logger.Info("the advertised name has a new address", "name", l.Advertise, "was", current, "address", addresses[0])
	_ = l.gossip.Load().Shutdown() // it never fails
	l.mu.Lock()
	for id, m := range l.members {
		if id != l.Endpoint.Node() && m.silentSince.IsZero() { // so that rejoin seeks it
			l.members[id] = member{address: m.address, silentSince: time.Now()}
		}
	}
	l.mu.Unlock()
	if err := l.gossipAt(addresses[0]); err != nil {
		l.Logger.Error("cannot gossip at the new address", "error", err)
	}
}
