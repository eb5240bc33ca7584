package bundle

import (
	"io"

	"example.com/hoplog/log/record"
	"example.com/hoplog/log/text"
)

// A blobList makes sure that the blob members are just those that hops use.
type blobList struct {
	names    []string
	position map[string]int
	ordered  bool
	used     []bool
	count    int // of used
}

func newBlobList(names []string, ordered bool) *blobList {
	l := &blobList{names: names, position: map[string]int{}, ordered: ordered, used: make([]bool, len(names))}
	for i, name := range names {
		l.position[name] = i
	}
	return l
}

func (l *blobList) use(hop *record.Hop) error {
	for i, opening := range hop.Openings {
		if opening.Form != record.Blob {
			continue
		}
		name := blobPrefix + hop.Body.Content[i].Hash.String()
		at, ok := l.position[name]
		switch {
		case !ok:
			return malformed("the member %s is missing", name)
		case l.used[at]:
			continue
		case l.ordered && at != l.count:
			return malformed("the member %s is out of order", name)
		}
		l.used[at] = true
		l.count++
	}
	return nil
}

func (l *blobList) allUsed() error {
	for i, used := range l.used {
		if !used {
			return malformed("no hop uses the member %s", text.Short(l.names[i], 80))
		}
	}
	return nil
}

// A blobReader reports a broken zip member as the bundle's fault.
type blobReader struct {
	io.ReadCloser
	name string
}

func (b blobReader) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	if err != io.EOF {
		err = damaged(b.name, err)
	}
	return n, err
}
