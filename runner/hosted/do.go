package hosted

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"net/url"
	"slices"

	"example.com/hoplog/log/text"
)

// Do carries out a task. With an error, the result holds what is known, or is nil.
func (c *Client) Do(ctx context.Context, t Task) (*Result, error) {
	if err := t.Check(); err != nil {
		return nil, err
	}
	switch t.Kind {
	case Search:
		return c.search(ctx, t.Query)
	case Fetch:
		return c.fetch(ctx, t.URLs)
	case Research:
		return c.follow(ctx, t, "/v1/automation/run-research-async", map[string]any{"query": t.Query, "mode": "deep"}, "/v1/research-run/")
	}
	return c.follow(ctx, t, "/v1/automation/run-async", map[string]any{"url": t.URLs[0], "goal": t.Query}, "/v1/runs/")
}

func (c *Client) search(ctx context.Context, query string) (*Result, error) {
	var answer struct {
		Results []Hit `json:"results"`
	}
	request := call{kind: Search, Method: http.MethodGet, URL: c.service.search + "?query=" + url.QueryEscape(query)}
	if err := c.ask(ctx, request, &answer); err != nil {
		return nil, err
	}
	if answer.Results == nil {
		return nil, errors.New("TinyFish's answer has no list of results")
	}
	return &Result{Kind: Search, Hits: answer.Results}, nil
}

// fetch fails only if no page came. The service reports each URL's failure inside a 200.
func (c *Client) fetch(ctx context.Context, urls []string) (*Result, error) {
	var answer struct {
		Results []Page `json:"results"`
		Errors  []struct {
			URL   string  `json:"url"`
			Error problem `json:"error"`
		} `json:"errors"`
	}
	request := call{kind: Fetch, Method: http.MethodPost, URL: c.service.fetch, Body: map[string]any{"urls": urls, "format": "markdown"}}
	if err := c.ask(ctx, request, &answer); err != nil {
		return nil, err
	}
	r := &Result{Kind: Fetch, Pages: answer.Results}
	for _, failed := range answer.Errors {
		r.Errors = append(r.Errors, PageError{failed.URL, cmp.Or(failed.Error.String(), "no reason was given")})
	}
	// The service may spell a URL otherwise, so names are compared only if answers are lacking.
	if len(r.Pages)+len(r.Errors) < len(urls) {
		for _, link := range urls {
			if !slices.ContainsFunc(r.Pages, func(p Page) bool { return p.URL == link }) &&
				!slices.ContainsFunc(r.Errors, func(e PageError) bool { return e.URL == link }) {
				r.Errors = append(r.Errors, PageError{link, "the answer leaves it out"})
			}
		}
	}
	if len(r.Pages) == 0 {
		return r, errors.New("no page was fetched: " + text.Short(r.Errors[0].Error, 200))
	}
	return r, nil
}
