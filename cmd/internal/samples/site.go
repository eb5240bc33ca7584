package samples

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/netip"
	"time"

	"example.com/hoplog/broker/proxy"
)

// A Server is an HTTPS site with a name that only [Server.Resolve] knows.
type Server struct {
	// URL is https://NAME:PORT.
	URL string
	// Roots holds the authority that signed its certificate.
	Roots *x509.CertPool

	name   string
	server *http.Server
}

// Serve serves a handler under a name, which should end in .test.
func Serve(name string, handler http.Handler) (*Server, error) {
	ca, err := proxy.NewAuthority()
	if err != nil {
		return nil, err
	}
	certificate, err := ca.Certificate(name)
	if err != nil {
		return nil, err
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	s := &Server{
		URL:   fmt.Sprintf("https://%s:%d", name, listener.Addr().(*net.TCPAddr).Port),
		Roots: x509.NewCertPool(), name: name,
		server: &http.Server{Handler: handler, ReadHeaderTimeout: time.Minute, ErrorLog: log.New(io.Discard, "", 0)},
	}
	s.Roots.AppendCertsFromPEM(ca.PEM())
	go s.server.Serve(tls.NewListener(listener, &tls.Config{Certificates: []tls.Certificate{*certificate}}))
	return s, nil
}

// Resolve is a resolver that knows this site's name and no other.
func (s *Server) Resolve(_ context.Context, host string) ([]netip.Addr, error) {
	if host != s.name {
		return nil, &net.DNSError{Err: "no such host", Name: host, IsNotFound: true}
	}
	return []netip.Addr{netip.AddrFrom4([4]byte{127, 0, 0, 1})}, nil
}

// Close stops the site.
func (s *Server) Close() error { return s.server.Close() }
