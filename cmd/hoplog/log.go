package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"example.com/hoplog/cmd/internal/cli"
	s3log "example.com/hoplog/log/s3"
	"example.com/hoplog/log/server"
	"example.com/hoplog/log/trust"
	"example.com/hoplog/runner/home"
)

func newLogCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "log", GroupID: groupOperate, Short: "Run and look after a log"}
	cmd.AddCommand(newLogServeCommand(), newLogCheckCommand(), newLogRecordersCommand(),
		newLogRequestCommand(), newLogPublishCommand())
	return cmd
}

// logFlags say where a log is. What they leave out is the home's; if they name
// everything, no home is needed or made.
type logFlags struct {
	dir, storage, mysqlFile string
	key, trust              string
}

func (f *logFlags) addStorage(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&f.dir, "dir", "", "the log's `FOLDER` (default: the home's)")
	flags.StringVar(&f.storage, "storage", "", "keep the log at `s3://BUCKET/PREFIX` and in MySQL, not in a folder")
	flags.StringVar(&f.mysqlFile, "mysql-dsn-file", "",
		"a `FILE` that holds USER:PASSWORD@tcp(HOST:PORT)/DATABASE (default: $HOPLOG_MYSQL_DSN)")
	flags.StringVar(&f.trust, "trust", "", "the trust `FILE` that pins the log and its witnesses (default: the home's)")
	cmd.MarkFlagsMutuallyExclusive("dir", "storage")
}

func (f *logFlags) add(cmd *cobra.Command) {
	f.addStorage(cmd)
	cmd.Flags().StringVar(&f.key, "key", "", "the log's private key `FILE` (default: the home's)")
}

// locate fills in the home's paths, without making the home.
func (f *logFlags) locate() error {
	if f.trust != "" && f.dir+f.storage != "" {
		return nil
	}
	h, err := home.Locate("")
	if err != nil {
		return err
	}
	f.trust = cmp.Or(f.trust, h.TrustFile())
	if f.storage == "" {
		f.dir = cmp.Or(f.dir, h.LogDir())
	}
	return nil
}

func (f *logFlags) openStorage(ctx context.Context, logger *slog.Logger) (server.Storage, error) {
	if f.storage == "" {
		return server.Folder(f.dir), nil
	}
	// A password in a flag would show in the list of processes.
	dsn := os.Getenv("HOPLOG_MYSQL_DSN")
	if f.mysqlFile != "" {
		text, err := cli.ReadFile(f.mysqlFile, 16<<10)
		if err != nil {
			return nil, err
		}
		dsn = strings.TrimSpace(strings.TrimPrefix(string(text), "\ufeff"))
	}
	if dsn == "" {
		return nil, errors.New("--storage needs a MySQL database too: give --mysql-dsn-file, or set HOPLOG_MYSQL_DSN")
	}
	return s3log.OpenBucket(ctx, f.storage, dsn, logger)
}

// open starts the log, with the key, trust and storage of the flags added to config.
func (f *logFlags) open(ctx context.Context, config server.Config) (_ *server.Server, err error) {
	if f.key != "" {
		config.Key, err = home.ReadKey(f.key)
	} else if h, homeErr := home.Open(""); homeErr != nil {
		return nil, homeErr
	} else {
		config.Key, err = h.Key(home.Log)
	}
	if err != nil {
		return nil, err
	}
	if err := f.locate(); err != nil {
		return nil, err
	}
	config.Trust, err = trust.Load(f.trust)
	if errors.Is(err, os.ErrNotExist) {
		return nil, fmt.Errorf("%w\nName one with --trust. The least that it holds is:\n  log %s\n  quorum none",
			err, config.Key.VKey())
	} else if err != nil {
		return nil, err
	}
	config.Storage, err = f.openStorage(ctx, config.Logger)
	if err != nil {
		return nil, err
	}
	return server.Open(ctx, config)
}
