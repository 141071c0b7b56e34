package link

import (
	"encoding/binary"
	"net"

	"golang.org/x/net/ipv4"
	"golang.org/x/sys/unix"
)

// offloaded is a socket from which the kernel hands over a train of packets in one piece (UDP_GRO),
// as quic-go sends them. quic-go reads one packet to a buffer, so ReadBatch cuts the train up.
type offloaded struct {
	*net.UDPConn
	buffer [64 << 10]byte
	oob    [128]byte
	// rest is the train's unread packets, all but the last of one size. They share from and control.
	rest, control []byte
	size          int
	from          *net.UDPAddr
}

func offload(socket *net.UDPConn) net.PacketConn {
	if raw, err := socket.SyscallConn(); err == nil {
		// On a kernel that refuses, every train has one packet.
		_ = raw.Control(func(fd uintptr) { _ = unix.SetsockoptInt(int(fd), unix.IPPROTO_UDP, unix.UDP_GRO, 1) })
	}
	return &offloaded{UDPConn: socket}
}

// ReadBatch fills at least one message.
func (o *offloaded) ReadBatch(messages []ipv4.Message, _ int) (filled int, err error) {
	for len(o.rest) == 0 {
		n, oobn, _, from, err := o.ReadMsgUDP(o.buffer[:], o.oob[:])
		if err != nil {
			return 0, err
		}
		o.rest, o.control, o.from = o.buffer[:n], o.oob[:oobn], from
		o.size = packetSize(o.control, n)
	}
	for ; filled < len(messages) && len(o.rest) > 0; filled++ {
		m, size := &messages[filled], min(o.size, len(o.rest))
		m.N, m.NN, m.Addr = copy(m.Buffers[0], o.rest[:size]), copy(m.OOB, o.control), o.from
		o.rest = o.rest[size:]
	}
	return filled, nil
}

func packetSize(control []byte, whole int) int {
	for len(control) > 0 {
		header, body, rest, err := unix.ParseOneSocketControlMessage(control)
		if err != nil {
			break
		}
		if header.Level == unix.IPPROTO_UDP && header.Type == unix.UDP_GRO {
			return int(binary.NativeEndian.Uint32(body))
		}
		control = rest
	}
	return whole
}
