package web

import (
	"context"
	"net"
	"net/http"
)

// limitedListener leaves connections over the limit in the backlog. It does not
// wrap them, since net/http needs CloseWrite to get a refusal across.
type limitedListener struct {
	net.Listener
	life context.Context
	open chan struct{} // holds a token for each connection
}

func (l limitedListener) Accept() (net.Conn, error) {
	select {
	case l.open <- struct{}{}:
	case <-l.life.Done():
		return nil, net.ErrClosed
	}
	conn, err := l.Listener.Accept()
	if err != nil {
		<-l.open
	}
	return conn, err
}

func (l limitedListener) noteState(_ net.Conn, state http.ConnState) {
	if state == http.StateClosed {
		<-l.open
	}
}
