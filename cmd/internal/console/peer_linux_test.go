package console

import (
	"net"
	"os"
	"testing"
)

func TestTheKernelNamesTheUserOfAConnection(t *testing.T) {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	defer listener.Close()
	conn := must(net.Dial("tcp", listener.Addr().String()))
	client, server := conn.LocalAddr().(*net.TCPAddr).AddrPort(), conn.RemoteAddr().(*net.TCPAddr).AddrPort()
	if user := socketOwner(client, server); user != int64(os.Geteuid()) {
		t.Errorf("the user is %d", user)
	}
	conn.Close()
	if user := socketOwner(client, server); user != unknownUser {
		t.Errorf("a closed socket is user %d's", user)
	}
}

func TestACookieIsOfNoUseToAnotherUser(t *testing.T) {
	g := newRig(t)
	g.get("/log").is(200)
	g.guard.mu.Lock()
	for key, session := range g.guard.sessions {
		session.user++ // as if another user had signed in, and this one had got the cookie
		g.guard.sessions[key] = session
	}
	g.guard.mu.Unlock()
	g.get("/log").is(403)
}
