package transport

import "golang.org/x/sys/unix"

func send(fd int, p []byte, _ bool) (int, error) { return unix.Write(fd, p) }
