package endpoint

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"example.com/hoplog/log/text"
	endpointrules "example.com/hoplog/verifier/rules/endpoint"
)

// maxLinkFile bounds the file of links, in bytes.
const maxLinkFile = 16 << 20

// unfinished lists what browsers call a file until it is whole.
var unfinished = []string{".crdownload", ".part", ".partial", ".download", ".opdownload", ".tmp"}

// A folder reports the names that appear in it. It opens no file.
type folder struct {
	path   string
	ignore string
	seen   map[string]bool
}

func (f *folder) look() (events []endpointrules.Event, err error) {
	entries, err := os.ReadDir(f.path)
	if err != nil {
		return nil, err
	}
	seen := make(map[string]bool, len(entries))
	for _, entry := range entries {
		name := entry.Name()
		seen[name] = true
		if f.seen[name] || entry.IsDir() || slices.Contains(unfinished, filepath.Ext(name)) {
			continue
		}
		if path := filepath.Join(f.path, name); !sameFile(path, f.ignore) {
			events = append(events, endpointrules.Event{Type: endpointrules.Download, Path: path})
		}
	}
	f.seen = seen
	return events, nil
}

func sameFile(a, b string) bool {
	first, _ := os.Stat(a)
	second, _ := os.Stat(b)
	return os.SameFile(first, second)
}

// links reports the lines that a file gains, whether it is added to or saved anew.
type links struct {
	path string
	was  os.FileInfo
	seen map[string]int
	// held says that the last line had no end, and may have been half written.
	held bool
}

func (l *links) look() (events []endpointrules.Event, err error) {
	info, err := os.Stat(l.path)
	if err != nil {
		return nil, err
	}
	first := l.was == nil
	quiet := !first && os.SameFile(info, l.was) && info.Size() == l.was.Size() && info.ModTime().Equal(l.was.ModTime())
	if quiet && !l.held {
		return nil, nil
	}
	content, err := text.Read(l.path, maxLinkFile)
	if err != nil {
		return nil, err
	}
	seen := map[string]int{}
	l.held = false
	for line := range strings.Lines(string(content)) {
		link := strings.TrimSpace(line)
		if link == "" || link[0] == '#' {
			continue
		}
		fresh := seen[link] >= l.seen[link]
		l.held = fresh && !first && !quiet && !strings.HasSuffix(line, "\n")
		if l.held {
			break
		}
		seen[link]++
		if fresh {
			events = append(events, endpointrules.Event{Type: endpointrules.LinkClick, URL: link})
		}
	}
	l.was, l.seen = info, seen
	return events, nil
}
