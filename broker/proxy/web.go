package proxy

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/hex"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strings"

	"example.com/hoplog/broker/gate"
	"example.com/hoplog/verifier/rules/policy"
	"example.com/hoplog/verifier/rules/transcript"
)

// smallReply is the size up to which a reply is on disk before it is delivered.
// Larger ones, and those of unknown size, are streams.
const smallReply = 64 << 10

// web handles a request for a site. It follows no redirect: the party does
// that, and so asks for a new decision.
func (x *exchange) web(target *url.URL) {
	if target.Scheme != "http" && target.Scheme != "https" {
		x.refuse(http.StatusBadRequest, "the scheme %.20q is not http or https", target.Scheme)
		return
	}
	if x.callNamedModel(target) {
		return
	}
	if isWebSocket(x.r) {
		x.webSocket(target)
		return
	}
	request, ok := x.request(policy.RouteHTTP, target)
	if !ok {
		return
	}
	if x.config.Playback != nil {
		x.playBackWeb(request)
		return
	}
	pass, err := x.decideWeb(request)
	if err != nil {
		x.stopWeb(request.Body, err)
		return
	}
	request.Address = pass.Address
	reply, err := x.sendWeb(request)
	if err != nil {
		x.fail(pass, fmt.Errorf("no reply from %s: %w", target.Host, err))
		return
	}
	defer reply.Body.Close()
	status, header, body := reply.StatusCode, x.replyHeader(reply), x.replyBody(reply)
	isSmall := reply.ContentLength >= 0 && reply.ContentLength <= smallReply
	switch {
	case status < http.StatusOK:
		x.fail(pass, fmt.Errorf("%s switched protocols unasked", target.Host))
	case isEncoded(reply) && (x.credited || pass.IsMCP()):
		x.fail(pass, fmt.Errorf("the reply from %s is encoded as %.40q, which was not asked for",
			target.Host, encoding(reply)))
	case pass.IsMCP():
		x.deliverMCP(pass, request.Body, status, header, body)
	case !isSmall || transcript.IsEventStream(header.Get("Content-Type")):
		x.deliverStream(pass, status, header, body)
	default:
		whole, err := io.ReadAll(body)
		if err != nil {
			x.fail(pass, fmt.Errorf("the reply from %s broke off: %w", target.Host, err))
			return
		}
		x.deliverWhole(pass, status, header, whole)
	}
}

func (x *exchange) decideWeb(request policy.Request) (*gate.Pass, error) {
	if x.upload != nil {
		return x.config.Gate.DecideUpload(x.ctx, x.party, request, x.upload.reader())
	}
	return x.config.Gate.Decide(x.ctx, x.party, request)
}

func (x *exchange) sendWeb(request policy.Request) (*http.Response, error) {
	out, err := outgoing(x.ctx, x.withSecrets(request))
	if err != nil {
		return nil, err
	}
	if x.upload != nil {
		out.Body = io.NopCloser(x.upload.reader())
		out.ContentLength = x.upload.size
	}
	return pinned{x.sites, request.Address}.RoundTrip(out)
}

// pinned sends requests to the one address that the gate checked.
//
// A transport picks a pooled connection by the URL's host alone. So the address
// goes into that host, as a first label in hex, and the dialler takes it out.
type pinned struct {
	transport *http.Transport
	address   netip.Addr
}

func (p pinned) RoundTrip(r *http.Request) (*http.Response, error) {
	out, target := *r, *r.URL
	target.Host = hex.EncodeToString(p.address.AsSlice()) + "." + target.Hostname()
	target.Host = strings.TrimSuffix(net.JoinHostPort(target.Host, r.URL.Port()), ":")
	out.URL = &target
	out.Host = r.URL.Host
	return p.transport.RoundTrip(&out)
}

// unpin undoes what [pinned] does to a host and port.
func unpin(hostPort string) (address, name string, err error) {
	host, port, err := net.SplitHostPort(hostPort)
	label, name, _ := strings.Cut(host, ".")
	raw, _ := hex.DecodeString(label)
	ip, ok := netip.AddrFromSlice(raw)
	if err != nil || !ok {
		return "", "", fmt.Errorf("no address was checked for %q", name)
	}
	return net.JoinHostPort(ip.String(), port), name, nil
}

// newWebTransport returns a transport that never looks a name up. It ignores
// the host's proxy variables, since a proxy would look the name up again.
func newWebTransport(roots *x509.CertPool) *http.Transport {
	dialer := &net.Dialer{Timeout: dialTimeout}
	sessions := tls.NewLRUClientSessionCache(0)
	return &http.Transport{
		DialContext: func(ctx context.Context, network, hostPort string) (net.Conn, error) {
			address, _, err := unpin(hostPort)
			if err != nil {
				return nil, err
			}
			return dialer.DialContext(ctx, network, address)
		},
		DialTLSContext: func(ctx context.Context, network, hostPort string) (net.Conn, error) {
			address, name, err := unpin(hostPort)
			if err != nil {
				return nil, err
			}
			config := &tls.Config{ServerName: name, RootCAs: roots, ClientSessionCache: sessions}
			return (&tls.Dialer{NetDialer: dialer, Config: config}).DialContext(ctx, network, address)
		},
		MaxIdleConns:           256,
		MaxIdleConnsPerHost:    32,
		IdleConnTimeout:        idleTimeout,
		MaxResponseHeaderBytes: 4 * maxHeader,
	}
}
