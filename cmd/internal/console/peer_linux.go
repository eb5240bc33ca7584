package console

import (
	"encoding/binary"
	"net/netip"

	"golang.org/x/sys/unix"
)

// The sizes and offsets of sock_diag(7), in bytes.
const (
	diagRequestSize = unix.NLMSG_HDRLEN + 56
	diagUserOffset  = unix.NLMSG_HDRLEN + 64
	diagInodeOffset = unix.NLMSG_HDRLEN + 68
)

// socketOwner asks the kernel which user owns the client's end of a TCP connection on this machine.
func socketOwner(client, server netip.AddrPort) (user int64) {
	socket, err := unix.Socket(unix.AF_NETLINK, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, unix.NETLINK_SOCK_DIAG)
	if err != nil {
		return unknownUser
	}
	defer unix.Close(socket)

	native := binary.NativeEndian
	message := make([]byte, diagRequestSize)
	native.PutUint32(message, diagRequestSize)
	native.PutUint16(message[4:], unix.SOCK_DIAG_BY_FAMILY)
	native.PutUint16(message[6:], unix.NLM_F_REQUEST)
	request := message[unix.NLMSG_HDRLEN:]
	request[0], request[1] = unix.AF_INET6, unix.IPPROTO_TCP
	if client.Addr().Is4() {
		request[0] = unix.AF_INET
	}
	binary.BigEndian.PutUint16(request[8:], client.Port())
	binary.BigEndian.PutUint16(request[10:], server.Port())
	copy(request[12:], client.Addr().AsSlice())
	copy(request[28:], server.Addr().AsSlice())
	native.PutUint64(request[48:], ^uint64(0)) // any socket cookie
	if _, err := unix.Write(socket, message); err != nil {
		return unknownUser
	}

	reply := make([]byte, 1024)
	n, err := unix.Read(socket, reply)
	if err != nil || n < diagInodeOffset+4 || native.Uint16(reply[4:]) != unix.SOCK_DIAG_BY_FAMILY {
		return unknownUser
	}
	// A socket that its process has closed has no inode, and would read as root's.
	if native.Uint32(reply[diagInodeOffset:]) == 0 {
		return unknownUser
	}
	return int64(native.Uint32(reply[diagUserOffset:]))
}
