package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"example.com/hoplog/broker/gate"
	"example.com/hoplog/broker/journal"
	"example.com/hoplog/broker/mcp"
	"example.com/hoplog/broker/model"
	"example.com/hoplog/broker/secrets"
	"example.com/hoplog/log/text"
	"example.com/hoplog/runner"
	agentrules "example.com/hoplog/verifier/rules/agent"
)

// An MCPJob is a run that stands between an MCP client and one server. Neither
// is in a sandbox, so this works on every system.
type MCPJob struct {
	// Config's policy, mandate, approvals and notice apply.
	Config
	// Server is a command line, or one http or https URL.
	Server []string
	// Header goes to a server that has a URL. It is not recorded.
	Header       http.Header
	Subject, Out string

	Stdin          io.Reader
	Stdout, Stderr io.Writer
}

// An MCPResult says how a relay ended.
type MCPResult struct {
	Status int `json:"status"` // the server's exit status
	Hidden int `json:"-"`      // how many values were hidden
}

// RecordMCP relays until either side closes or ctx ends, which is how many clients say goodbye.
func RecordMCP(ctx context.Context, rec *runner.Recorder, job MCPJob) (*runner.Outcome, MCPResult, error) {
	var result MCPResult
	remote, err := job.remote()
	if err != nil {
		return nil, result, err
	}
	config := gate.Config{
		Policy: job.Policy, Mandate: job.Mandate, Approvals: job.Approvals, Notice: job.Notice, Secrets: secrets.NewHider(),
	}
	relay := mcp.Config{In: job.Stdin, Out: job.Stdout, Stray: job.Stderr, Keys: job.giveSecrets(config.Secrets)}
	freeze := config.Secrets.NewHop()
	command := freeze.JSON("command", map[string][]string{"args": job.Server})
	subject := filepath.Base(job.Server[0])
	if remote != nil {
		// Some services put a token in the path.
		origin := remote.Scheme + "://" + remote.Host
		relay.URL = origin + freeze.String(strings.TrimPrefix(remote.String(), origin))
		config.Upstreams = []string{relay.URL}
		subject = remote.Hostname()
	}
	origin, err := rec.Log.Origin(ctx)
	if err == nil {
		err = config.Check(origin)
	}
	if err != nil {
		return nil, result, err
	}

	terms := runner.Job{
		Subject: cmp.Or(job.Subject, subject), Rules: gate.Rules, Out: job.Out,
		Frozen: slices.Concat(config.Frozen(), freeze.Content(), []journal.Content{command}),
	}
	outcome, err := rec.Record(context.WithoutCancel(ctx), terms, func(_ context.Context, run *runner.Run) (err error) {
		relay.Gate, err = gate.New(run.Journal, config)
		if err != nil {
			return err
		}
		result.Status, err = job.relay(ctx, relay)
		return errors.Join(err, relay.Gate.Close())
	})
	result.Hidden = config.Secrets.Count()
	return outcome, result, err
}

// giveSecrets tells the hider what the server is given: the header, and this
// process's environment. It returns the credentials that are not the client's to learn.
func (job MCPJob) giveSecrets(hider *secrets.Hider) secrets.Keys {
	hider.GiveEnvironment(os.Environ())
	credentials := hider.GiveHeader(job.Header)
	return secrets.NewKeys(append(credentials, model.KeysFromEnv().Values()...)...)
}

// relay starts or dials the server, relays to the end, and returns the server's exit status.
func (job MCPJob) relay(ctx context.Context, relay mcp.Config) (int, error) {
	g := relay.Gate
	if err := g.Coverage(agentrules.Coverage{
		Level: agentrules.Observed, Detail: "only messages between this client and this server cross the broker",
	}); err != nil {
		return 0, err
	}
	if relay.URL != "" {
		remote := mcp.Dial(job.Server[0], job.Header)
		remote.Notice = func(line string) {
			line = relay.Keys.String(line)
			fmt.Fprintln(job.Stderr, "hoplog:", text.Line(line))
			g.Note("broker", "transport", line) // if it cannot be recorded, the gate shuts
		}
		relay.Server = remote
		return 0, mcp.Relay(ctx, relay)
	}
	server, err := mcp.Start(job.Server, job.Stderr)
	if err != nil {
		return 0, err
	}
	relay.Server = server
	err = mcp.Relay(ctx, relay)
	result := MCPResult{Status: server.Status()}
	if err == nil && g.Err() == nil {
		err = g.Note("server", "exit", result)
	}
	return result.Status, err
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
