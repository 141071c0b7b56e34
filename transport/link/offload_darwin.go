package link

import "net"

func offload(socket *net.UDPConn) net.PacketConn { return socket }
