package main

import (
	"context"
	"errors"
	"time"

	"github.com/spf13/cobra"

	"example.com/hoplog/cmd/internal/cli"
	"example.com/hoplog/cmd/internal/daemon"
	"example.com/hoplog/log/server"
)

func newLogServeCommand() *cobra.Command {
	var flags logFlags
	var recorders recordersFlag
	var config server.Config
	listener := daemon.Flags{Rate: 20000}
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Run the log as a server, which alone holds its key",
		Long: `Run a log. It takes signed batches from registered recorders, gathers the
cosignatures that its trust file asks for, and serves C2SP tiles to anyone.
It prints its address once it is ready. SIGTERM drains it. A folder or a bucket
that you name must hold a log: see hoplog log create.`,
		Example: `  hoplog log serve
  hoplog log serve --key log.key --trust trust.policy --recorders recorders --dir /var/lib/hoplog \
      --listen :7443 --tls-cert cert.pem --tls-key key.pem
  hoplog log serve --storage s3://evidence/log --mysql-dsn-file mysql.dsn`,
		Args: cli.NoArguments,
		RunE: func(cmd *cobra.Command, _ []string) error {
			d, err := listener.Listen(cmd)
			if err != nil {
				return err
			}
			defer d.Close()
			config.RecordersFile, err = recorders.path()
			if err != nil {
				return err
			}
			config.Logger = d.Logger
			log, err := flags.open(cmd.Context(), config)
			if err != nil {
				return err
			}
			d.Metrics.MustRegister(server.Collector(log))
			status := log.Status()
			d.Logger.Info("log open", "origin", status.Origin, "published", status.Published)
			err = d.Serve(cmd.Context(), daemon.Service{
				Handler: log, Health: log.Health, Warning: log.Warning,
				MaxBody: server.MaxBody, MaxInFlight: 4096, WriteTimeout: 2 * time.Minute,
			})
			ctx, cancel := context.WithTimeout(context.WithoutCancel(cmd.Context()), 10*time.Second)
			defer cancel()
			return errors.Join(err, log.Close(ctx))
		},
	}
	flags.add(cmd)
	recorders.add(cmd)
	listener.Add(cmd, "127.0.0.1:7380")
	cmd.Flags().IntVar(&config.LeafRate, "leaf-rate", 250_000,
		"leaves a second from one recorder; 0 lifts the limit")
	cmd.Flags().DurationVar(&config.Refresh, "refresh", 10*time.Minute,
		"have a quiet log's checkpoint cosigned again this often; 0 means never")
	cmd.Flags().DurationVar(&config.WitnessInterval, "witness-interval", 0,
		"the least time between two requests to one witness (default 1s, and none on loopback)")
	return cmd
}
