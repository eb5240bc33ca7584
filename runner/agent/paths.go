package agent

import (
	"cmp"
	"os"
	"path/filepath"
	"strings"
)

// RealPath returns path as an absolute one, with its links resolved if it exists.
func RealPath(path string) string {
	path, _ = filepath.Abs(path)
	resolved, _ := filepath.EvalSymlinks(path)
	return cmp.Or(resolved, path)
}

// within reports whether path is folder or lies in it, by their names alone.
func within(folder, path string) bool {
	rest, err := filepath.Rel(folder, path)
	return folder != "" && err == nil && filepath.IsLocal(rest)
}

// holds reports whether inner is outer or lies in it, by whatever links.
func holds(outer, inner string) bool {
	want, err := os.Stat(outer)
	if err != nil {
		return false
	}
	for path := RealPath(inner); ; path = filepath.Dir(path) {
		if info, err := os.Stat(path); err == nil && os.SameFile(info, want) {
			return true
		}
		if path == filepath.Dir(path) {
			return false
		}
	}
}

// linkTarget returns where a link points, or "" if path is no link.
func linkTarget(path string) string {
	target, err := os.Readlink(path)
	switch {
	case err != nil:
		return ""
	case filepath.IsAbs(target):
		return filepath.Clean(target)
	case strings.HasPrefix(target, "..") && linkTarget(filepath.Dir(path)) != "":
		return filepath.Join(RealPath(filepath.Dir(path)), target)
	}
	return filepath.Join(filepath.Dir(path), target)
}
