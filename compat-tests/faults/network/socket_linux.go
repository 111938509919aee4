package network

import (
	"encoding/binary"
	"net"

	"golang.org/x/sys/unix"
)

// socketID is inet_diag_sockid of sock_diag(7).
type socketID struct {
	LocalPort, RemotePort [2]byte
	Local, Remote         [16]byte
	Interface             uint32
	Cookie                [2]uint32
}

// farInode returns the inode of the other end of a loopback connection, or 0 if that is gone.
// Reading /proc/net/tcp instead takes long enough to time requests out.
func farInode(conn net.Conn) (uint32, error) {
	id := socketID{Cookie: [2]uint32{^uint32(0), ^uint32(0)}}
	far, near := conn.RemoteAddr().(*net.TCPAddr), conn.LocalAddr().(*net.TCPAddr)
	binary.BigEndian.PutUint16(id.LocalPort[:], uint16(far.Port))
	binary.BigEndian.PutUint16(id.RemotePort[:], uint16(near.Port))
	copy(id.Local[:], far.IP.To4())
	copy(id.Remote[:], near.IP.To4())
	request := struct {
		Header                 unix.NlMsghdr
		Family, Protocol, _, _ uint8
		States                 uint32
		ID                     socketID
	}{Family: unix.AF_INET, Protocol: unix.IPPROTO_TCP, States: ^uint32(0), ID: id}
	request.Header = unix.NlMsghdr{Len: uint32(binary.Size(request)), Type: unix.SOCK_DIAG_BY_FAMILY, Flags: unix.NLM_F_REQUEST}
	message, err := binary.Append(nil, binary.NativeEndian, request)
	if err != nil {
		return 0, err
	}
	reply, err := askKernel(message)
	if err != nil {
		return 0, err
	}
	var answer struct {
		Header unix.NlMsghdr
		_      [4]byte
		_      socketID
		_      [4]uint32
		Inode  uint32
	}
	if _, err := binary.Decode(reply, binary.NativeEndian, &answer); err != nil || answer.Header.Type == unix.NLMSG_ERROR {
		return 0, err
	}
	return answer.Inode, nil
}

func askKernel(message []byte) ([]byte, error) {
	fd, err := unix.Socket(unix.AF_NETLINK, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, unix.NETLINK_SOCK_DIAG)
	if err != nil {
		return nil, err
	}
	defer unix.Close(fd)
	if _, err := unix.Write(fd, message); err != nil {
		return nil, err
	}
	reply := make([]byte, 1024)
	_, err = unix.Read(fd, reply)
	return reply, err
}
