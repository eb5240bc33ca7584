package policy

import (
	"fmt"
	"net/netip"
	"strconv"
	"strings"

	"example.com/hoplog/log/text"
)

// The special-purpose ranges of RFC 6890 and its updates, with multicast. In
// IPv6, everything outside 2000::/3 is special too.
var (
	special = prefixes(`0.0.0.0/8 10.0.0.0/8 100.64.0.0/10 127.0.0.0/8 169.254.0.0/16 172.16.0.0/12
		192.0.0.0/24 192.0.2.0/24 192.88.99.0/24 192.168.0.0/16 198.18.0.0/15 198.51.100.0/24
		203.0.113.0/24 224.0.0.0/3 2001::/23 2001:db8::/32 2002::/16 3fff::/20`)
	global6 = netip.MustParsePrefix("2000::/3")
	nat64   = netip.MustParsePrefix("64:ff9b::/96")
)

func prefixes(list string) (out []netip.Prefix) {
	for _, s := range strings.Fields(list) {
		out = append(out, netip.MustParsePrefix(s))
	}
	return out
}

func within(ranges []netip.Prefix, addr netip.Addr) bool {
	for _, p := range ranges {
		if p.Contains(addr) {
			return true
		}
	}
	return false
}

// Private reports whether addr is anything but an ordinary public address. An
// IPv4 address inside an IPv6 one is judged as itself.
func Private(addr netip.Addr) bool {
	addr = addr.Unmap()
	if nat64.Contains(addr) {
		addr = netip.AddrFrom4([4]byte(addr.AsSlice()[12:]))
	}
	// No prefix contains the zero address or one with a zone.
	return !addr.Is4() && !global6.Contains(addr) || within(special, addr)
}

// ParseIP reads a host that is an IP address in any spelling that a resolver
// would take, such as 0x7f.1, 017700000001 or [::1].
func ParseIP(host string) (netip.Addr, bool) {
	host = strings.TrimSuffix(strings.Trim(host, "[]"), ".")
	if addr, err := netip.ParseAddr(host); err == nil {
		return addr.Unmap(), true
	}
	parts := strings.SplitN(text.Lower(host), ".", 4)
	var ip uint64
	for i, part := range parts {
		base, bits := 10, 8
		if digits, ok := strings.CutPrefix(part, "0x"); ok {
			part = "0" + digits
			base = 16
		} else if strings.HasPrefix(part, "0") {
			base = 8
		}
		if i == len(parts)-1 {
			bits = 32 - 8*i // the last part fills what is left
		}
		n, err := strconv.ParseUint(part, base, bits)
		if err != nil {
			return netip.Addr{}, false
		}
		ip = ip<<bits | n
	}
	return netip.AddrFrom4([4]byte{byte(ip >> 24), byte(ip >> 16), byte(ip >> 8), byte(ip)}), true
}

// standIn is a public address that stands for any name's. Nothing is sent to it.
var standIn = netip.MustParseAddr("192.31.196.1")

// AssumedAddress returns an address for a host without looking it up: its own if
// it is one, the loopback address for localhost, and otherwise a public one.
func AssumedAddress(host string) netip.Addr {
	if literal, ok := ParseIP(host); ok {
		return literal
	}
	if isLocalhost(host) {
		return netip.AddrFrom4([4]byte{127, 0, 0, 1})
	}
	return standIn
}

func isLocalhost(host string) bool {
	return host == "localhost" || strings.HasSuffix(host, ".localhost")
}

const hostLetters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_"

// canonicalHost gives each host one spelling, so that no other slips past a rule.
func canonicalHost(host string) (string, bool) {
	if addr, ok := ParseIP(host); ok {
		return addr.String(), addr.Zone() == ""
	}
	host = strings.TrimSuffix(host, ".")
	for label := range strings.SplitSeq(host, ".") {
		if label == "" || strings.Trim(label, hostLetters) != "" {
			return "", false
		}
	}
	return text.Lower(host), len(host) <= 253
}

// A hostPattern is a name, an address, "*.name" or "*", with an optional port.
type hostPattern struct {
	host     string // with wildcard, a suffix
	wildcard bool
	port     int
}

func parseHostPattern(pattern string) (hostPattern, error) {
	var p hostPattern
	host, portOK := pattern, true
	colon := strings.LastIndexByte(pattern, ':')
	if colon > 0 && (pattern[colon-1] == ']' || strings.Count(pattern, ":") == 1) {
		port, err := strconv.ParseUint(pattern[colon+1:], 10, 16)
		host = pattern[:colon]
		p.port = int(port)
		portOK = err == nil && port > 0
	}
	if host == "*" && portOK {
		p.wildcard = true
		return p, nil
	}
	host, p.wildcard = strings.CutPrefix(host, "*.")
	host, hostOK := canonicalHost(host)
	if !portOK || !hostOK {
		return p, fmt.Errorf("%q is no host: write example.com, *.example.com or 127.0.0.1:8080, with no scheme "+
			"or path, and in its xn-- form if it is not ASCII", pattern)
	}
	p.host = host
	if p.wildcard {
		p.host = "." + host
	}
	return p, nil
}

func (p hostPattern) matches(host string, port int) bool {
	return host != "" && (p.port == 0 || p.port == port) &&
		(host == p.host || p.wildcard && strings.HasSuffix(host, p.host))
}

// overlaps reports whether the pattern matches any host at or under a domain.
func (p hostPattern) overlaps(domain string) bool {
	return domain == AnyHost || p.host == domain || strings.HasSuffix(p.host, "."+domain) ||
		p.wildcard && strings.HasSuffix(domain, p.host)
}

// names reports whether the rule, which matches a, points at a's address on
// purpose. An ordinary name does not: whoever runs its DNS chooses the address.
func (r *Rule) names(a *Action) bool {
	if len(r.addresses) > 0 {
		return true
	}
	local := a.Address.IsLoopback() && isLocalhost(a.Host)
	for _, p := range r.hosts {
		if p.matches(a.Host, a.Port) && (local && p.host != "" || p.host == a.Address.String()) {
			return true
		}
	}
	return false
}
