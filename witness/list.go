package witness

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/netip"
	"net/url"
	"os"
	"strings"
	"time"
	"unicode/utf8"
)

const (
	listHeader = "logs/v0"
	// maxListSize bounds a log list, in bytes.
	maxListSize = 64 << 20
	// maxLogs bounds the logs that lists can add to one witness.
	maxLogs = 200_000
	// maxOrigin bounds a log's origin, in bytes.
	maxOrigin    = 1024
	fetchTimeout = time.Minute
)

// A listedLog is one entry of a log list.
type listedLog struct{ origin, vkey string }

// parseList reads a list in the witness network's format. The rate and the
// contact of each log are for people, and are not kept.
func parseList(data []byte) ([]listedLog, error) {
	var logs []listedLog
	number := 0
	previous := ""
	for line := range strings.Lines(strings.TrimPrefix(string(data), "\ufeff")) {
		number++
		line = strings.TrimSpace(line)
		if line == "" || line[0] == '#' {
			continue
		}
		key, value, _ := strings.Cut(line, " ")
		value = strings.TrimSpace(value)
		switch {
		case previous == "" && line == listHeader:
		case previous == "":
			return nil, fmt.Errorf("line %d: a log list starts with the line %s", number, listHeader)
		case key == "vkey":
			name, _, _ := strings.Cut(value, "+")
			logs = append(logs, listedLog{origin: name, vkey: value})
		case key == "origin" && previous == "vkey":
			logs[len(logs)-1].origin = value
		case (key == "qpd" || key == "contact") && len(logs) > 0:
		default:
			return nil, fmt.Errorf("line %d: a log is the lines vkey, origin (optional), qpd and contact, "+
				"in that order", number)
		}
		previous = key
	}
	if previous == "" {
		return nil, errors.New("a log list starts with the line " + listHeader)
	}
	return logs, nil
}

// Discover reads a log list from a file or a URL, and serves from now on each
// log in it whose origin is new. It returns how many those were.
//
// A list only ever adds: what it has added is kept in the state, so that
// whoever edits a list can neither drop a log nor change its key.
func (w *Witness) Discover(ctx context.Context, source string) (int, error) {
	data, err := readList(ctx, source)
	if err != nil {
		return 0, fmt.Errorf("reading the log list: %w", err)
	}
	listed, err := parseList(data)
	if err != nil {
		return 0, fmt.Errorf("%s: %w", source, err)
	}
	w.discovering.Lock()
	defer w.discovering.Unlock()
	fresh, all := w.newLogs(listed), w.discovered
	if len(fresh) == 0 {
		return 0, nil
	}
	for _, l := range fresh {
		all = append(all, listedLog{l.origin, l.vkeys[0]})
	}
	if len(all) > maxLogs {
		return 0, fmt.Errorf("%s: lists can add at most %d logs to a witness", source, maxLogs)
	}
	if err := w.store.saveDiscovered(all); err != nil {
		return 0, err
	}
	w.discovered = all
	return len(fresh), w.serve(fresh)
}

// newLogs returns the listed logs that the witness does not serve yet.
func (w *Witness) newLogs(listed []listedLog) map[string]*watchedLog {
	fresh := map[string]*watchedLog{}
	for _, entry := range listed {
		id := originID(entry.origin)
		if w.log(id) != nil || fresh[id] != nil {
			continue
		}
		// One entry that this witness cannot read must not keep out the others.
		if err := addKey(fresh, entry.origin, entry.vkey); err != nil {
			w.logger.Warn("skipped a listed log", "origin", entry.origin, "error", err)
		}
	}
	return fresh
}

// Follow calls [Witness.Discover] on each source at every interval, until ctx ends.
func (w *Witness) Follow(ctx context.Context, sources []string, interval time.Duration) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(interval):
		}
		for _, source := range sources {
			added, err := w.Discover(ctx, source)
			if err != nil && ctx.Err() == nil {
				w.logger.Warn("cannot use a log list", "error", err)
			} else if added > 0 {
				w.logger.Info("discovered logs", "count", added)
			}
		}
	}
}

// ErrListAway marks a log list whose server did not deliver it.
var ErrListAway = errors.New("its server is away")

func readList(ctx context.Context, source string) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, fetchTimeout)
	defer cancel()
	list, err := openList(ctx, source)
	if err != nil {
		return nil, err
	}
	defer list.Close()
	data, err := io.ReadAll(io.LimitReader(list, maxListSize+1))
	if len(data) > maxListSize {
		return nil, fmt.Errorf("%s has more than %d MiB", source, maxListSize>>20)
	}
	return data, err
}

func openList(ctx context.Context, source string) (io.ReadCloser, error) {
	if !strings.Contains(source, "://") {
		return os.Open(source)
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, source, nil)
	if err != nil {
		return nil, err
	}
	if err := checkListURL(req.URL); err != nil {
		return nil, err
	}
	client := http.Client{CheckRedirect: func(next *http.Request, via []*http.Request) error {
		if len(via) >= 10 {
			return errors.New("too many redirects")
		}
		return checkListURL(next.URL)
	}}
	resp, err := client.Do(req)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrListAway, err)
	}
	if resp.StatusCode == http.StatusOK {
		return resp.Body, nil
	}
	resp.Body.Close()
	if resp.StatusCode >= http.StatusInternalServerError || resp.StatusCode == http.StatusTooManyRequests {
		return nil, fmt.Errorf("%w: %s answered HTTP %d", ErrListAway, req.URL.Redacted(), resp.StatusCode)
	}
	return nil, fmt.Errorf("%s answered HTTP %d: check the URL", req.URL.Redacted(), resp.StatusCode)
}

// checkListURL refuses plain HTTP off loopback, where a stranger could claim an origin for ever.
func checkListURL(u *url.URL) error {
	address, _ := netip.ParseAddr(u.Hostname())
	local := address.IsLoopback() || u.Hostname() == "localhost"
	if u.Scheme == "https" || u.Scheme == "http" && local {
		return nil
	}
	return fmt.Errorf("%s must be an https URL", u.Redacted())
}

func checkOrigin(origin string) error {
	if origin == "" || len(origin) > maxOrigin || !utf8.ValidString(origin) || strings.ContainsAny(origin, "\r\n") {
		return fmt.Errorf("a log's origin is one line of 1 to %d bytes of UTF-8", maxOrigin)
	}
	return nil
}
