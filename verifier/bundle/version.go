package bundle

import (
	"bytes"
	"fmt"
	"slices"
	"strings"

	"example.com/hoplog/log/record"
)

const (
	// Format is the latest format that this package reads and writes.
	Format = 2

	// MaxCopyRatio and FreeCopies bound the bytes that the openings of format 2 copy
	// from earlier ones: so many times the packed size of that member, and so many more.
	MaxCopyRatio = 1000
	FreeCopies   = 64 << 20

	versionMagic = "hoplog bundle "
	versionLine  = versionMagic + "1\n"
	version2     = versionMagic + "2\ncopied %d\n"
)

// versionFor returns the member version. A bundle with no copy needs no more than format 1.
func versionFor(copied uint64) []byte {
	if copied == 0 {
		return []byte(versionLine)
	}
	return fmt.Appendf(nil, version2, copied)
}

func maxCopied(packedOpenings uint64) uint64 { return MaxCopyRatio*packedOpenings + FreeCopies }

// readVersion comes first, since a later format may have other members.
func (r *Reader) readVersion() error {
	if !slices.Contains(r.members.names, versionName) {
		for _, name := range r.members.names {
			if strings.HasSuffix(name, ".hoplog") {
				return malformed("this is not a bundle, but it holds one: name %q instead", name)
			}
		}
		return malformed("not a bundle: the member %s is missing", versionName)
	}
	data, err := r.members.readSmall(versionName)
	if err != nil || string(data) == versionLine {
		return err
	}
	fmt.Sscanf(string(data), version2, &r.copied)
	if bytes.Equal(data, versionFor(r.copied)) {
		r.history = new(record.History)
		return nil
	}
	var n int
	fmt.Sscanf(string(data), versionMagic+"%d", &n)
	if n > 1 && bytes.HasPrefix(data, fmt.Appendf(nil, versionMagic+"%d\n", n)) {
		return fmt.Errorf("a bundle of version %d is %w", n, record.ErrNewerFormat)
	}
	return malformed("not a bundle: the member %s does not read %q", versionName, versionLine)
}

// checkCopyRatio refuses a bomb by what it declares, before any hop is read.
func (r *Reader) checkCopyRatio() error {
	size, err := r.members.packedSize(openingsName)
	if err == nil && r.copied > maxCopied(size) {
		return malformed("the member %s repeats itself to over %d times its size, as a bomb does",
			openingsName, MaxCopyRatio)
	}
	return err
}

// checkCopied holds the openings to what the member version declares.
func (r *Reader) checkCopied(ended bool) error {
	if r.history != nil && (r.history.Copied > r.copied || ended && r.history.Copied < r.copied) {
		return malformed("the openings do not copy the %d bytes that the member %s says", r.copied, versionName)
	}
	return nil
}
