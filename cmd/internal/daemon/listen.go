// Package daemon is what hoplog's servers share: the rule that traffic off
// loopback is encrypted, limits, /healthz, /metrics, logging and a clean drain.
// Call [Flags.Add] when making a command; then [Flags.Listen] and
// [Daemon.Serve] when it runs.
package daemon

import (
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"os"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/spf13/cobra"
)

// maxConnections bounds open connections. A later one takes the place of another: see [pool].
const maxConnections = 8192

// Flags are the options of every server.
type Flags struct {
	Address         string
	TLSCert, TLSKey string
	AllowPlainHTTP  bool
	// Rate is in requests a second from one address; 0 lifts the limit. A value
	// set before [Flags.Add] becomes the default.
	Rate int
}

// Add adds the flags to cmd, with address as the default of --listen.
func (f *Flags) Add(cmd *cobra.Command, address string) {
	if f.Rate == 0 {
		f.Rate = 5000
	}
	flags := cmd.Flags()
	flags.StringVar(&f.Address, "listen", address, "the `HOST:PORT` to listen on; port 0 picks a free one")
	flags.StringVar(&f.TLSCert, "tls-cert", "", "serve HTTPS with this PEM certificate `FILE`, read again when renewed")
	flags.StringVar(&f.TLSKey, "tls-key", "", "the PEM private key `FILE` of --tls-cert")
	flags.BoolVar(&f.AllowPlainHTTP, "allow-plain-http", false, "serve without TLS off loopback, as behind a proxy")
	flags.IntVar(&f.Rate, "rate", f.Rate, "the most requests a second from one address (0 for no limit)")
	cmd.MarkFlagsRequiredTogether("tls-cert", "tls-key")
}

// A Daemon has bound its address, but answers nothing until [Daemon.Serve].
type Daemon struct {
	URL     string // such as http://127.0.0.1:41234
	Logger  *slog.Logger
	Metrics *prometheus.Registry // served at /metrics

	listener net.Listener
	rate     int
	out      io.Writer
}

// Listen binds the address. The daemon logs to cmd's standard error.
func (f *Flags) Listen(cmd *cobra.Command) (*Daemon, error) {
	address, err := f.check()
	if err != nil {
		return nil, err
	}
	d := &Daemon{
		Logger:  slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), nil)),
		Metrics: prometheus.NewRegistry(),
		rate:    f.Rate,
		out:     cmd.OutOrStdout(),
	}
	d.Metrics.MustRegister(collectors.NewGoCollector())
	d.Metrics.MustRegister(collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))

	cert := &certificate{certFile: f.TLSCert, keyFile: f.TLSKey, logger: d.Logger}
	if f.TLSCert != "" {
		if err := cert.load(); err != nil {
			return nil, err
		}
	}
	tcp, err := net.ListenTCP("tcp", address)
	if err != nil {
		return nil, fmt.Errorf("%w: choose another address with --listen", err)
	}
	d.listener = &listener{tcp, newPool(maxConnections)}
	d.URL = "http://" + f.reachedAt(tcp)
	if f.TLSCert != "" {
		d.listener = tls.NewListener(d.listener, &tls.Config{GetCertificate: cert.get})
		d.URL = "https://" + f.reachedAt(tcp)
	}
	return d, nil
}

// check resolves the address once, so that what is judged is what gets bound.
func (f *Flags) check() (*net.TCPAddr, error) {
	address, err := net.ResolveTCPAddr("tcp", f.Address)
	switch {
	case err != nil:
		return nil, fmt.Errorf("--listen takes HOST:PORT, such as 127.0.0.1:8080: %w", err)
	case f.Rate < 0:
		return nil, errors.New("--rate cannot be negative: give 0 for no limit")
	case !address.IP.IsLoopback() && f.TLSCert == "" && !f.AllowPlainHTTP:
		return nil, fmt.Errorf("other machines can reach %q: give --tls-cert and --tls-key, "+
			"or --allow-plain-http if something else encrypts the traffic", f.Address)
	}
	return address, nil
}

// reachedAt returns an address that a client can use, which "every interface" is not.
func (f *Flags) reachedAt(l net.Listener) string {
	host, _, _ := net.SplitHostPort(f.Address)
	if host == "" || net.ParseIP(host).IsUnspecified() {
		host, _ = os.Hostname()
	}
	_, port, _ := net.SplitHostPort(l.Addr().String())
	return net.JoinHostPort(host, port)
}

// Close frees the address. It is harmless after [Daemon.Serve].
func (d *Daemon) Close() { d.listener.Close() }
