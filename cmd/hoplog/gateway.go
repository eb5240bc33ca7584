package main

import (
	"cmp"
	"errors"
	"math"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/docker/go-units"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"example.com/hoplog/broker/model"
	"example.com/hoplog/broker/proxy"
	"example.com/hoplog/cmd/internal/cli"
	"example.com/hoplog/cmd/internal/daemon"
	"example.com/hoplog/cmd/internal/gateway"
)

// rotationFlags say when one run of a series ends.
type rotationFlags struct {
	set       *pflag.FlagSet
	age, idle time.Duration
	size      string
}

func (f *rotationFlags) add(cmd *cobra.Command) {
	f.set = pflag.NewFlagSet("rotation", pflag.ContinueOnError)
	f.set.DurationVar(&f.age, "rotate", gateway.DefaultAge, "go on in a new run once a run is this old")
	f.set.DurationVar(&f.idle, "idle", gateway.DefaultIdle,
		"seal a run that has had nothing to record for this long")
	f.set.StringVar(&f.size, "rotate-size", units.BytesSize(gateway.DefaultSize),
		"go on in a new run once a run has taken in this `SIZE`")
	cmd.Flags().AddFlagSet(f.set)
}

func (f *rotationFlags) given() (given bool) {
	f.set.VisitAll(func(flag *pflag.Flag) { given = given || flag.Changed })
	return given
}

func (f *rotationFlags) rotation() (gateway.Rotation, error) {
	size, err := units.RAMInBytes(f.size)
	if err != nil {
		return gateway.Rotation{}, errors.New("--rotate-size takes a size, such as 64m or 1g")
	}
	r := gateway.Rotation{Age: f.age, Idle: f.idle, Size: size}
	return r, r.Check()
}

type gatewayFlags struct {
	recorderFlags
	listener daemon.Flags
	rotation rotationFlags
	gateway.Config
}

func newGatewayCommand() *cobra.Command {
	var f gatewayFlags
	cmd := &cobra.Command{
		Use:   "gateway --policy FILE --model [NAME=]URL --out FOLDER",
		Short: "Stay up between agents and their models, tools and sites, and record every session",
		Long: `Serve the models under /v1, each MCP server under /mcp/NAME, and a web proxy. Every
request is decided by the policy and recorded before it is sent. A client's API key is
a token from "hoplog gateway token", and the real keys stay in this process's environment.

Each token and session, which a client names in the header Hoplog-Session, has one run
at a time. It is sealed when it is idle, old or large, its bundle goes into --out, and
the next run cites it. A policy's limits hold for all the runs of a token together.

A change to the policy's file takes effect by itself, or at once on SIGHUP. SIGTERM
drains and seals. OTEL_EXPORTER_OTLP_ENDPOINT names a collector for spans.`,
		Example: `  hoplog gateway token support-bot > bot.token
  hoplog gateway --policy policy.yaml --model https://api.openai.com/v1 --out bundles
  hoplog gateway --policy policy.yaml --mcp docs=https://example.com/mcp --out bundles \
    --listen :7391 --tls-cert cert.pem --tls-key key.pem --url https://gateway.example.com:7391`,
		GroupID: groupRecord,
		Args:    cli.NoArguments,
		RunE:    func(cmd *cobra.Command, _ []string) error { return f.serve(cmd) },
	}
	f.listener.Rate = 50_000 // a fleet of agents may share one address
	f.listener.Add(cmd, "127.0.0.1:7391")
	f.recorderFlags.add(cmd)
	f.rotation.add(cmd)
	flags := cmd.Flags()
	flags.StringVar(&f.PolicyFile, "policy", "", "decide each action by this policy `FILE`")
	flags.StringArrayVar(&f.Models, "model", nil,
		"a model's base `[NAME=]URL`, whose key is in NAME_API_KEY or its vendor's variable; repeatable")
	flags.StringArrayVar(&f.MCP, "mcp", nil,
		"an MCP server's `NAME=URL`, whose bearer token is in NAME_MCP_TOKEN; repeatable")
	flags.StringArrayVar(&f.Secrets, "secret", nil,
		"replace the placeholder of `VARIABLE=HOST` on the way to that host; repeatable")
	flags.StringVar(&f.Out, "out", "", "write each run's bundle into this `FOLDER`")
	flags.StringVar(&f.Archive, "archive", "", "also store each bundle under this s3://BUCKET/PREFIX `URL`")
	flags.StringVar(&f.Subject, "subject", "gateway", "the runs' public `NAME` in the log")
	flags.StringVar(&f.Notify, "notify", "",
		"post a signed webhook to this `URL` when an action waits or is denied")
	flags.StringVar(&f.URL, "url", "",
		"the `URL` at which others reach the gateway (default: what it listens on)")
	flags.DurationVar(&f.Drain, "drain", gateway.DefaultDrain, "how long requests get to finish after SIGTERM")
	flags.IntVar(&f.Sessions, "max-sessions", gateway.DefaultSessions,
		"the most open sessions; one token gets half")
	flags.IntVar(&f.Backlog, "backlog", gateway.DefaultBacklog,
		"answer 503 once a run is this many hops ahead of the log")
	cmd.AddCommand(gatewayTokenCommands()...)
	return cmd
}

func (f *gatewayFlags) serve(cmd *cobra.Command) (err error) {
	if f.PolicyFile == "" || f.Out == "" {
		return errors.New("give --policy FILE, and with --out a folder for the bundles")
	}
	f.Rotation, err = f.rotation.rotation()
	if err != nil {
		return err
	}
	hangUps := make(chan os.Signal, 1)
	signal.Ignore(syscall.SIGHUP) // takes it from the handler that would stop the command
	signal.Notify(hangUps, syscall.SIGHUP)
	surviveClosedPipes()
	d, err := f.listener.Listen(cmd)
	if err != nil {
		return err
	}
	defer d.Close()
	rec, err := f.connect(cmd)
	if err != nil {
		return err
	}
	defer rec.Close()

	config := f.Config
	config.Recorder = rec
	config.Logger = d.Logger
	config.Metrics = d.Metrics
	config.Keys = model.KeysFromEnv()
	config.URL = cmp.Or(config.URL, d.URL)
	config.AllowPlainHTTP = f.listener.AllowPlainHTTP
	g, err := gateway.New(cmd.Context(), config)
	if err != nil {
		return err
	}
	go func() {
		for range hangUps {
			g.Reload()
		}
	}()
	err = d.Serve(cmd.Context(), daemon.Service{
		Handler: g, Health: g.Health, Warning: g.Warning, OnDrain: g.Drain, Refuse: gateway.OverLimit,
		// The proxy bounds each body by its route, and records the refusal.
		MaxBody: math.MaxInt64, MaxInFlight: 2 * gateway.MaxRequests,
		ReadTimeout: proxy.ReadTimeout, DrainTimeout: f.Drain + 10*time.Second,
	})
	if err := errors.Join(err, g.Close()); err != nil {
		return err
	}
	announceSeries(cmd, config.PoolConfig)
	return nil
}
