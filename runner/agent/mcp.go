package agent

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os/exec"
	"strings"

	"example.com/hoplog/broker/gate"
	"example.com/hoplog/broker/mcp"
	"example.com/hoplog/runner"
	agentrules "example.com/hoplog/verifier/rules/agent"
)

// An MCPJob is a run that stands between an MCP client and one server. Neither
// is in a sandbox, so this works on every system.
type MCPJob struct {
	// Config's policy, mandate, desk, notice and keys apply.
	Config
	// Server is a command line, or one http or https URL.
	Server []string
	// Header goes to a server that has a URL. It is not recorded.
	Header       http.Header
	Subject, Out string

	Stdin          io.Reader
	Stdout, Stderr io.Writer
}

// RecordMCP relays until either side closes or ctx ends, which is how many
// clients say goodbye. It returns the server's exit status too.
func RecordMCP(ctx context.Context, rec *runner.Recorder, job MCPJob) (*runner.Outcome, int, error) {
	config, _, err := job.parts()
	if err == nil {
		err = job.Check(ctx, rec)
	}
	if err != nil {
		return nil, 0, err
	}
	var secrets []string
	for _, values := range job.Header {
		for _, value := range values {
			secrets = append(secrets, value[strings.LastIndex(value, " ")+1:]) // without "Bearer"
		}
	}
	relay := mcp.Config{In: job.Stdin, Out: job.Stdout, Stray: job.Stderr, Keys: job.Keys.scrubber(secrets...)}
	var command Command
	for _, arg := range job.Server {
		command.Args = append(command.Args, relay.Keys.String(arg))
	}
	subject := command.name()
	if remote, err := job.remote(); err != nil {
		return nil, 0, err
	} else if remote != nil {
		relay.URL, subject = remote.String(), remote.Hostname()
		config.Upstreams = append(config.Upstreams, relay.URL)
	}
	if job.Subject != "" {
		subject = job.Subject
	}

	var result Result
	outcome, err := rec.Record(context.WithoutCancel(ctx), runner.Job{
		Subject: subject, Rules: gate.Rules, Out: job.Out, Frozen: append(config.Frozen(), command.frozen("")...),
	}, func(_ context.Context, run *runner.Run) (err error) {
		if relay.Gate, err = gate.New(run.Journal, config); err != nil {
			return err
		}
		defer func() { err = errors.Join(err, relay.Gate.Close()) }()
		if err := relay.Gate.Coverage(agentrules.Coverage{
			Level: agentrules.Observed, Detail: "only messages between this client and this server cross the broker",
		}); err != nil {
			return err
		}
		if relay.URL != "" {
			relay.Server = mcp.Dial(relay.URL, job.Header)
			return mcp.Relay(ctx, relay)
		}
		server, err := mcp.Start(job.Server, job.Stderr)
		if err != nil {
			return err
		}
		relay.Server = server
		err = mcp.Relay(ctx, relay)
		if result.Status = server.Status(); err != nil || relay.Gate.Err() != nil {
			return err
		}
		return relay.Gate.Note("server", "exit", result)
	})
	return outcome, result.Status, err
}

// remote returns the server's URL, or nil if it is a command.
func (job MCPJob) remote() (*url.URL, error) {
	if len(job.Server) == 0 {
		return nil, errors.New("no MCP server is named")
	}
	if first := job.Server[0]; !strings.HasPrefix(first, "http://") && !strings.HasPrefix(first, "https://") {
		if len(job.Header) > 0 {
			return nil, errors.New("headers are for a server that has a URL, not for a command")
		}
		if _, err := exec.LookPath(first); err != nil {
			return nil, fmt.Errorf("cannot start the MCP server: %w", err)
		}
		return nil, nil
	}
	remote, err := url.Parse(job.Server[0])
	switch {
	case err != nil || remote.Hostname() == "" || len(job.Server) > 1:
		return nil, errors.New("a remote MCP server is one URL, such as https://example.com/mcp")
	case remote.User != nil || remote.RawQuery != "":
		return nil, errors.New("an MCP server's URL is recorded, so it may hold no password or query: use --header")
	}
	return remote, nil
}
