package storage

import (
	"slices"
	"testing"
)

func paths(files []Tile) (all []string) {
	for _, f := range files {
		all = append(all, f.Path())
	}
	return all
}

func TestEdgeAndFilled(t *testing.T) {
	for _, c := range [][2][]string{
		{paths(Edge(0)), nil},
		{paths(Edge(256)), {"tile/1/000.p/1"}},
		{paths(Edge(70000)), {"tile/0/273.p/112", "tile/entries/273.p/112", "tile/1/001.p/17", "tile/2/000.p/1"}},
		{paths(Filled(7)), {"tile/entries/007", "tile/0/007"}},
		{paths(Filled(65535)), {"tile/entries/x065/535", "tile/0/x065/535", "tile/1/255", "tile/2/000"}},
	} {
		if !slices.Equal(c[0], c[1]) {
			t.Errorf("got %q, want %q", c[0], c[1])
		}
	}
}

func FuzzParse(f *testing.F) {
	for _, path := range []string{"tile/0/x001/234.p/5", "tile/entries/000", "tile/0/.p", "tile/7/1.p/1", ""} {
		f.Add(path, uint64(1<<20))
	}
	f.Fuzz(func(t *testing.T, path string, size uint64) {
		file, ok := ParseTile(path)
		if !ok {
			return
		}
		if stored, ok := file.In(size); ok && stored.Width != 0 && !slices.Contains(Edge(size), stored) {
			t.Errorf("%s is not in a tree of size %d", stored.Path(), size)
		}
	})
}
