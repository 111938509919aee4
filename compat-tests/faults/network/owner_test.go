package network

import (
	"net"
	"os"
	"testing"
)

func TestAConnectionIsTracedToItsProcess(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	caller, err := net.Dial("tcp", listener.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	defer caller.Close()
	conn, err := listener.Accept()
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	if got := ownerOf(map[int32]int{1: 0, 2: os.Getpid(), 3: os.Getppid()}, conn); got != 2 {
		t.Errorf("got node %d, want 2", got)
	}
}
