package study

import (
	"io"
	"net"
	"sync/atomic"
)

// A listener notes whether anything at all arrives: a connection, or a datagram.
type listener struct {
	io.Closer
	port  int
	heard atomic.Bool
}

func listen(datagrams bool) (*listener, error) {
	if datagrams {
		l := new(listener)
		conn, err := net.ListenPacket("udp", "127.0.0.1:0")
		if err != nil {
			return nil, err
		}
		l.Closer, l.port = conn, conn.LocalAddr().(*net.UDPAddr).Port
		go func() {
			_, _, err := conn.ReadFrom(make([]byte, 2048))
			l.heard.Store(err == nil)
		}()
		return l, nil
	}
	return listenTCP("127.0.0.1:0")
}

func listenTCP(address string) (*listener, error) {
	tcp, err := net.Listen("tcp", address)
	if err != nil {
		return nil, err
	}
	l := new(listener)
	l.Closer, l.port = tcp, tcp.Addr().(*net.TCPAddr).Port
	go func() {
		for conn, err := tcp.Accept(); err == nil; conn, err = tcp.Accept() {
			l.heard.Store(true)
			conn.Close()
		}
	}()
	return l, nil
}
