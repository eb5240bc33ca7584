//go:build !linux

package console

import "net/netip"

func socketOwner(_, _ netip.AddrPort) int64 { return unknownUser }
