package console

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"example.com/hoplog/runner/hosted"
)

func init() {
	query := func(label, example string) field { return field{"query", label, example} }
	for i, t := range []task{{
		Name: string(hosted.Search), Title: "TinyFish Search", Icon: "search", About: "Search the web.",
		Fields: []field{query("Query", "transparency logs")},
	}, {
		Name: string(hosted.Fetch), Title: "TinyFish Fetch", Icon: "file", About: "Fetch up to ten pages as text.",
		Fields: []field{{"urls", "URLs", "https://example.com https://example.org"}},
	}, {
		Name: string(hosted.Research), Title: "TinyFish Research", Icon: "target", About: "Get a report with citations. TinyFish bills for it.",
		Fields: []field{query("Question", "How do log witnesses work?")},
	}, {
		Name: string(hosted.Browse), Title: "TinyFish Browse", Icon: "globe", About: "Have an agent pursue a goal on a site. TinyFish bills for it.",
		Fields: []field{{"urls", "URL", "https://example.com"}, query("Goal", "Find the page's heading")},
	}} {
		kind := hosted.Kind(t.Name)
		t.Order, t.Name, t.Unavailable = 50+i, "tinyfish-"+t.Name, hostedObstacle
		t.About += " The work happens elsewhere, so it is only observed."
		t.Run = func(ctx context.Context, t *taskRun) error { return runHosted(ctx, t, kind) }
		tasks = append(tasks, t)
	}
}

func hostedObstacle() string {
	if _, err := hosted.FromEnv(); errors.Is(err, hosted.ErrNoKey) {
		return "Get a key at agent.tinyfish.ai/api-keys, export it as " + hosted.KeyVariable + ", and start hoplog serve again."
	} else if err != nil {
		return err.Error()
	}
	return ""
}

func runHosted(ctx context.Context, t *taskRun, kind hosted.Kind) error {
	service, err := hosted.FromEnv()
	if err != nil {
		return err
	}
	_, result, err := hosted.Record(ctx, t.Recorder, service, hosted.Job{
		Task:    hosted.Task{Kind: kind, Query: t.Input["query"], URLs: strings.Fields(t.Input["urls"])},
		Started: t.Started, Notice: func(line string) { fmt.Fprintln(t, line) },
	})
	if result != nil {
		sayBriefly(t, result.String())
	}
	return err
}

// sayBriefly keeps a long page from filling the chat.
func sayBriefly(t *taskRun, text string) {
	const most = 30
	said := 0
	for line := range strings.Lines(text) {
		if line = strings.TrimSpace(line); line == "" || line == "|" {
			continue
		}
		if said++; said > most {
			fmt.Fprintln(t, "The rest is among the run's artifacts.")
			return
		}
		fmt.Fprintln(t, line)
	}
}
