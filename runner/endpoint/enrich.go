package endpoint

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"

	"example.com/hoplog/broker/gate"
	"example.com/hoplog/runner/hosted"
	endpointrules "example.com/hoplog/verifier/rules/endpoint"
	"example.com/hoplog/verifier/rules/policy"
)

const (
	maxLinks      = 100 // that a review lists
	maxAsked      = 10  // of those, that it asks about
	maxMentions   = 3
	enrichTimeout = 3 * time.Minute
)

// enrich records what the service says of each link in an alert, or why it was
// not asked. A service that fails never fails the review.
func (job *Job) enrich(ctx context.Context, g *gate.Gate, review *endpointrules.Review) error {
	asking, stop := context.WithTimeoutCause(ctx, enrichTimeout, fmt.Errorf("the look-ups took over %v", enrichTimeout))
	defer stop()
	asked := 0
	for _, target := range targets(review.Alerts) {
		link := endpointrules.Link{URL: address(target), Status: endpointrules.NotAsked}
		switch {
		case job.Service == nil:
			link.Why = cmp.Or(job.NotAsked, hosted.KeyVariable+" is not set")
		case internal(target):
			link.Why = "it is not a public address"
		case asked == maxAsked:
			link.Why = fmt.Sprintf("a review asks about %d links at most", maxAsked)
		case asking.Err() != nil:
			link.Why = context.Cause(asking).Error()
		default:
			asked++
			client := job.Service.Client(g, party)
			client.Notice = job.Notice
			lookUp(asking, client, target.Domain, &link)
		}
		if err := errors.Join(ctx.Err(), g.Note(party, endpointrules.ContentLink, link)); err != nil {
			return err
		}
		review.Links = append(review.Links, link)
	}
	return nil
}

// targets returns where the alerts' links lead, those of the most severe first.
func targets(alerts []*endpointrules.Alert) (found []endpointrules.Target) {
	for _, alert := range alerts {
		for _, e := range alert.Events {
			if target := endpointrules.ParseTarget(e.URL); target.Domain != "" && !slices.Contains(found, target) {
				found = append(found, target)
				if len(found) == maxLinks {
					return found
				}
			}
		}
	}
	return found
}

// address leaves out credentials, query and fragment, which often name the
// victim or hold a token that works once.
func address(t endpointrules.Target) string {
	host := t.Domain
	if t.Address.Is6() {
		host = "[" + t.Address.String() + "]"
	}
	path, err := url.PathUnescape(t.Path)
	if err != nil {
		path = t.Path
	}
	return cut(t.Scheme+"://"+host+t.Port+(&url.URL{Path: path}).EscapedPath(), 2000)
}

// internal reports whether a link names something that a stranger has no business knowing of.
func internal(t endpointrules.Target) bool {
	if t.Address.IsValid() {
		return policy.Private(t.Address)
	}
	dot := strings.LastIndexByte(t.Domain, '.')
	return dot < 0 || slices.Contains([]string{"local", "localhost", "internal", "lan", "corp", "home", "arpa"}, t.Domain[dot+1:])
}

func lookUp(ctx context.Context, client *hosted.Client, domain string, link *endpointrules.Link) {
	link.Status = endpointrules.Asked
	var failures []string
	if found, err := client.Do(ctx, hosted.Task{Kind: hosted.Search, Query: `"` + domain + `"`}); err != nil {
		failures = append(failures, "search: "+err.Error())
	} else {
		for _, hit := range found.Hits[:min(len(found.Hits), maxMentions)] {
			link.Mentions = append(link.Mentions, endpointrules.Mention{Title: cut(hit.Title, 200), URL: cut(hit.URL, 2000)})
		}
	}
	if found, err := client.Do(ctx, hosted.Task{Kind: hosted.Fetch, URLs: []string{link.URL}}); err != nil {
		failures = append(failures, "fetch: "+err.Error())
	} else {
		page := found.Pages[0]
		link.Title = cut(page.Title, 200)
		link.FinalURL = cut(page.FinalURL, 2000)
		link.Excerpt = strings.Join(strings.Fields(cut(page.Text, 400)), " ")
	}
	link.Why = cut(strings.Join(failures, "; "), 1000)
}

func cut(text string, size int) string { return strings.ToValidUTF8(text[:min(len(text), size)], "") }
