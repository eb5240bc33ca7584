package hosted

import (
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"example.com/hoplog/log/text"
)

const (
	// MaxURLs is the most that the service fetches in one request.
	MaxURLs = 10
	// MaxText bounds a query, a goal or a URL, in bytes.
	MaxText = 8 << 10

	// DefaultStall is how long a task may show no progress before it is cancelled.
	DefaultStall = 5 * time.Minute
	// DefaultTimeout is how long a task may take in all.
	DefaultTimeout = 45 * time.Minute
)

// A Kind is one of the service's products.
type Kind string

const (
	Search   Kind = "search"
	Fetch    Kind = "fetch"
	Research Kind = "research"
	Browse   Kind = "browse"
)

// Kinds lists them all.
var Kinds = []Kind{Search, Fetch, Research, Browse}

func (k Kind) tool() string { return "tinyfish_" + string(k) }

// A Task is one thing to ask of the service.
type Task struct {
	Kind Kind
	// Query is what to search for or research, or the goal of browsing.
	Query string
	// URLs are the pages to fetch, or the one to start browsing from.
	URLs []string
	// Stall and Timeout cancel research and browsing. Zero means the default.
	Stall, Timeout time.Duration
}

// Check says what is wrong with a task, before anything is recorded or paid for.
func (t Task) Check() error {
	switch {
	case !slices.Contains(Kinds, t.Kind):
		return fmt.Errorf("there is no hosted task %q", t.Kind)
	case t.Kind == Browse && strings.TrimSpace(t.Query) == "":
		return errors.New("browse needs a goal, such as: find the opening hours")
	case t.Kind != Fetch && strings.TrimSpace(t.Query) == "":
		return fmt.Errorf("%s needs a query", t.Kind)
	case t.Kind == Fetch && (len(t.URLs) == 0 || len(t.URLs) > MaxURLs):
		return fmt.Errorf("fetch takes from 1 to %d URLs, not %d", MaxURLs, len(t.URLs))
	case t.Kind == Browse && len(t.URLs) != 1:
		return errors.New("browse needs one URL to start from")
	case t.Stall < 0 || t.Timeout < 0:
		return errors.New("a time limit cannot be negative")
	case slices.ContainsFunc(append([]string{t.Query}, t.URLs...), func(s string) bool { return len(s) > MaxText || !utf8.ValidString(s) }):
		return fmt.Errorf("a query, a goal or a URL is UTF-8 text of at most %d KiB", MaxText>>10)
	}
	for _, link := range t.URLs {
		switch u, err := url.Parse(link); {
		case err == nil && u.User != nil:
			return errors.New("a URL holds credentials, which would go to the service and into the record: remove them")
		case err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Host == "":
			return fmt.Errorf("%.80q is not a web address: start it with https://", link)
		}
	}
	return nil
}

// A Result is the service's word. All its text is a stranger's.
type Result struct {
	Kind Kind `json:"kind"`

	Hits   []Hit       `json:"hits,omitempty"`   // search
	Pages  []Page      `json:"pages,omitempty"`  // fetch
	Errors []PageError `json:"errors,omitempty"` // fetch

	// Research and browsing have an id at the service, and the last status that it gave.
	ID        string         `json:"id,omitzero"`
	Status    string         `json:"status,omitzero"`
	Report    string         `json:"report,omitzero"` // research
	Citations []string       `json:"citations,omitempty"`
	Data      jsontext.Value `json:"data,omitzero"` // browse
}

// A Hit is one result of a search.
type Hit struct {
	Title   string `json:"title"`
	URL     string `json:"url"`
	Snippet string `json:"snippet"`
}

// A Page is one fetched URL, as Markdown.
type Page struct {
	URL      string `json:"url"`
	FinalURL string `json:"final_url"`
	Title    string `json:"title"`
	Text     string `json:"text"`
}

// A PageError is a URL that the service could not fetch.
type PageError struct {
	URL   string `json:"url"`
	Error string `json:"error"`
}

// String returns the result as text that is safe for a terminal.
func (r *Result) String() string {
	var b strings.Builder
	// The bar keeps a page's text from passing for a line of ours.
	quote := func(message string) {
		message = strings.TrimSpace(strings.ReplaceAll(message, "\r\n", "\n"))
		if message != "" {
			b.WriteString("  | " + strings.ReplaceAll(text.Block(message), "\n", "\n  | ") + "\n")
		}
	}
	if r.Kind == Search && len(r.Hits) == 0 {
		b.WriteString("Nothing was found.\n")
	}
	for i, hit := range r.Hits {
		fmt.Fprintf(&b, "%d. %s\n  %s\n", i+1, text.Line(hit.Title), text.Line(hit.URL))
		quote(hit.Snippet)
	}
	for _, page := range r.Pages {
		fmt.Fprintf(&b, "Fetched %s: %s\n", text.Line(page.URL), text.Line(page.Title))
		if page.FinalURL != "" && page.FinalURL != page.URL {
			fmt.Fprintf(&b, "  It led to %s\n", text.Line(page.FinalURL))
		}
		quote(page.Text)
	}
	for _, failed := range r.Errors {
		fmt.Fprintf(&b, "Not fetched %s: %s\n", text.Line(failed.URL), text.Line(failed.Error))
	}
	if r.ID != "" {
		fmt.Fprintf(&b, "Task %s is %s.\n", text.Line(r.ID), text.Line(r.Status))
	}
	quote(r.Report)
	for i, citation := range r.Citations {
		fmt.Fprintf(&b, "[%d] %s\n", i+1, text.Line(citation))
	}
	quote(string(r.Data))
	return b.String()
}
