package console

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"example.com/hoplog/runner/hosted"
)

func hostedTask(kind hosted.Kind, title, icon, about string, fields ...field) task {
	return task{
		Name: "tinyfish-" + string(kind), Title: title, Icon: icon, Fields: fields, Unavailable: hostedObstacle,
		About: about + " The work happens elsewhere, so it is only observed.",
		Run:   func(ctx context.Context, t *taskRun) error { return runHosted(ctx, t, kind) },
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
		line = strings.TrimSpace(line)
		if line == "" || line == "|" {
			continue
		}
		said++
		if said > most {
			fmt.Fprintln(t, "The rest is among the run's artifacts.")
			return
		}
		fmt.Fprintln(t, line)
	}
}
