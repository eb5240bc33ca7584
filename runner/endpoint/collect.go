package endpoint

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/user"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	endpointrules "example.com/hoplog/verifier/rules/endpoint"
)

// CollectConfig names the sources. At least one is needed.
type CollectConfig struct {
	Folder string // each new file in it is a download
	Links  string // each new line of this file is a clicked link
	// Processes lists the processes among which to look for new script shells of
	// this user. For all of them, it is [AllProcesses].
	Processes func() ([]int32, error)

	// Ignore is the path of the collector's own output, which is no download and no list of links.
	Ignore string
	// Notice, if set, is told when a source starts to fail. The others go on.
	Notice func(string)
}

// A source returns what is new since it was last called.
type source func() ([]endpointrules.Event, error)

// A Collector looks at its sources at intervals, with no driver and no privilege. So it
// misses a file or a process that comes and goes between two looks.
type Collector struct {
	user, host string
	sources    []source
	failing    []bool
	notice     func(string)
}

// NewCollector takes a first look at each source. What is there already is never reported.
func NewCollector(config CollectConfig) (*Collector, error) {
	me, err := user.Current()
	if err != nil {
		return nil, err
	}
	c := &Collector{user: me.Username, notice: config.Notice}
	c.host, err = os.Hostname()
	if err != nil {
		return nil, err
	}
	if sameFile(config.Links, config.Ignore) {
		return nil, errors.New("--out is the file of links, so each event would come back as a link: choose another")
	}
	if config.Links != "" {
		c.sources = append(c.sources, (&links{path: config.Links}).look)
	}
	if config.Folder != "" {
		c.sources = append(c.sources, (&folder{path: config.Folder, ignore: config.Ignore}).look)
	}
	if config.Processes != nil {
		c.sources = append(c.sources, newShells(config.Processes, me.Username).look)
	}
	if c.sources == nil {
		return nil, errors.New("nothing is collected unless you name it: give --folder, --links or --shells")
	}
	for _, look := range c.sources {
		if _, err := look(); err != nil {
			return nil, err
		}
	}
	c.failing = make([]bool, len(c.sources))
	return c, nil
}

// look returns the events since the last look. They share its time, which puts
// a link before a download before a launch.
func (c *Collector) look() (events []endpointrules.Event) {
	now := time.Now().UTC().Truncate(time.Millisecond)
	for i, look := range c.sources {
		found, err := look()
		if err != nil && !c.failing[i] && c.notice != nil {
			c.notice(fmt.Sprintf("%v; trying on", err))
		}
		c.failing[i] = err != nil
		for _, e := range found {
			e.Time = now
			e.User, e.Host = c.user, c.host
			// A review must be able to read whatever is collected.
			for _, text := range []*string{&e.URL, &e.Path, &e.Process, &e.Parent, &e.Command} {
				*text = strings.ToValidUTF8((*text)[:min(len(*text), endpointrules.MaxEvent/4)], "?")
			}
			events = append(events, e)
		}
	}
	return events
}

// Run writes each event to w as a line of JSON until ctx ends, looks once more,
// and returns how many there were.
func (c *Collector) Run(ctx context.Context, w io.Writer, interval time.Duration) (count int, err error) {
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	for last := false; !last; {
		select {
		case <-ctx.Done():
			last = true
		case <-ticker.C:
		}
		for _, e := range c.look() {
			line, err := json.Marshal(e)
			if err == nil {
				_, err = w.Write(append(line, '\n'))
			}
			if err != nil {
				return count, err
			}
			count++
		}
	}
	return count, nil
}
