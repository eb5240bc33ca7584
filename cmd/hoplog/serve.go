package main

import (
	"errors"
	"os"
	"strings"

	"github.com/natefinch/atomic"
	"github.com/spf13/cobra"

	"example.com/hoplog/broker/model"
	"example.com/hoplog/cmd/internal/cli"
	"example.com/hoplog/cmd/internal/console"
	"example.com/hoplog/cmd/internal/daemon"
	"example.com/hoplog/log/text"
	"example.com/hoplog/runner/api"
	"example.com/hoplog/runner/home"
	"example.com/hoplog/sandbox"
)

// While it runs, a server leaves these in its home for the commands of its own user.
func serverURLFile(h *home.Home) string { return h.Path("control", "url") }
func hostTokenFile(h *home.Home) string { return h.Path("control", "host.token") }

type serveFlags struct {
	recorderFlags
	listener                      daemon.Flags
	noIsolation, requireIsolation bool
	falkorDB                      string
}

func newServeCommand() *cobra.Command {
	var flags serveFlags
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Serve the web console, and the API through which separate parties share a run",
		Long: `Serve the API through which an operator, red, blue and a reviewer share a run.
It prints its address once it is ready, and describes itself at /v1/openapi.yaml.
On loopback it also serves the console, and prints a link that signs you in.

Without Podman the parties run as plain processes, and each record says so.
Keys come from the environment, as for hoplog run. SIGTERM fails the runs that
are at work; the others go on after a restart.`,
		Example: `  hoplog serve
  hoplog serve --listen :7390 --tls-cert cert.pem --tls-key key.pem --require-isolation`,
		GroupID: groupParties,
		Args:    cli.NoArguments,
		RunE:    func(cmd *cobra.Command, _ []string) error { return flags.serve(cmd) },
	}
	flags.listener.Add(cmd, "127.0.0.1:7390")
	flags.recorderFlags.add(cmd)
	cmd.Flags().BoolVar(&flags.noIsolation, "no-isolation", false,
		"run the parties as plain processes; the record says so")
	cmd.Flags().BoolVar(&flags.requireIsolation, "require-isolation", false, "do not start without Podman")
	cmd.Flags().StringVar(&flags.falkorDB, "falkordb", "",
		"also keep the console's run graphs in the FalkorDB at this redis:// `URL`")
	cmd.MarkFlagsMutuallyExclusive("no-isolation", "require-isolation")
	return cmd
}

func (f *serveFlags) serve(cmd *cobra.Command) (err error) {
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
	engine, err := f.openEngine(cmd)
	if err != nil {
		return err
	}
	defer engine.Close()

	config := api.Config{Recorder: rec, Engine: engine, Logger: d.Logger, Keys: model.KeysFromEnv()}
	control, err := api.New(config)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, control.Close()) }()
	for _, file := range [][2]string{{hostTokenFile(rec.Home), control.HostToken()}, {serverURLFile(rec.Home), d.URL}} {
		if err := atomic.WriteFile(file[0], strings.NewReader(file[1]+"\n")); err != nil {
			return err
		}
		defer os.Remove(file[0])
	}
	d.Metrics.MustRegister(api.Collector(control))

	service := daemon.Service{
		Handler: control, OnDrain: control.Drain, Refuse: api.OverLimit, MaxBody: api.MaxBody, MaxInFlight: 4096,
	}
	return f.serveWithConsole(cmd, d, service, console.Config{Recorder: rec, Engine: engine, Control: control})
}

func (f *serveFlags) openEngine(cmd *cobra.Command) (*sandbox.Engine, error) {
	engine, err := sandbox.Open(cmd.Context(), sandbox.Config{NoIsolation: f.noIsolation})
	if errors.Is(err, sandbox.ErrUnavailable) && !f.requireIsolation {
		cause, _, _ := strings.Cut(err.Error(), "\n")
		cmd.PrintErrln(text.Line(cause))
		engine, err = sandbox.Open(cmd.Context(), sandbox.Config{NoIsolation: true})
	}
	if err == nil && !engine.Isolated() {
		cmd.PrintErrln(notIsolated)
	}
	return engine, err
}
