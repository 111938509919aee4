package transport

import "golang.org/x/sys/unix"

// send lets a short header share a packet with the records that follow it.
func send(fd int, p []byte, more bool) (int, error) {
	if more {
		return unix.SendmsgN(fd, p, nil, nil, unix.MSG_MORE)
	}
	return unix.Write(fd, p)
}
