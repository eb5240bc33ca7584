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

	"example.com/hoplog/log/record"
	s3log "example.com/hoplog/log/s3"
	"example.com/hoplog/log/server"
	"example.com/hoplog/log/text"
	"example.com/hoplog/log/trust"
	"example.com/hoplog/runner"
	"example.com/hoplog/runner/home"
)

func newLogCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "log", GroupID: groupOperate, Short: "Run and look after a log"}
	cmd.AddCommand(newLogCreateCommand(), newLogServeCommand(), newLogCheckCommand(), newLogRefillCommand(),
		newLogRecordersCommand(), newLogRequestCommand(), newLogPublishCommand())
	return cmd
}

// logFlags say where a log is. What they leave out is the home's; if they name
// everything, no home is needed or made.
type logFlags struct {
	dir, storage, mysqlFile string
	key, trust              string
}

func (f *logFlags) addFolder(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.dir, "dir", "", "the log's `FOLDER` (default: the home's)")
	cmd.Flags().StringVar(&f.trust, "trust", "",
		"the trust `FILE` that pins the log and its witnesses (default: the home's)")
}

func (f *logFlags) addStorage(cmd *cobra.Command) {
	f.addFolder(cmd)
	cmd.Flags().StringVar(&f.storage, "storage", "",
		"keep the log at `s3://BUCKET/PREFIX` and in MySQL, not in a folder")
	cmd.Flags().StringVar(&f.mysqlFile, "mysql-dsn-file", "",
		"a `FILE` that holds USER:PASSWORD@tcp(HOST:PORT)/DATABASE (default: $HOPLOG_MYSQL_DSN)")
	cmd.MarkFlagsMutuallyExclusive("dir", "storage")
}

func (f *logFlags) add(cmd *cobra.Command) {
	f.addStorage(cmd)
	cmd.Flags().StringVar(&f.key, "key", "",
		"the log's private key `FILE`, or the .pub file of a key in ssh-agent (default: the home's)")
}

// locateStorage fills in the home's folder, without making the home.
func (f *logFlags) locateStorage() error {
	if f.dir+f.storage != "" {
		return nil
	}
	h, err := home.Locate("")
	if err == nil {
		f.dir = h.LogDir()
	}
	return err
}

// loadTrust fills in the home's paths, and reads the trust file.
func (f *logFlags) loadTrust() (*trust.Policy, error) {
	if f.trust == "" {
		h, err := home.Locate("")
		if err != nil {
			return nil, err
		}
		f.trust = h.TrustFile()
	}
	policy, err := trust.Load(f.trust)
	if errors.Is(err, os.ErrNotExist) {
		err = fmt.Errorf("%w\nName the log's trust file with --trust: hoplog log create writes one", err)
	}
	return policy, cmp.Or(err, f.locateStorage())
}

func (f *logFlags) openStorage(ctx context.Context, logger *slog.Logger) (server.Storage, error) {
	if f.storage == "" && logger == nil {
		return server.Folder(f.dir, nil), nil
	}
	if f.storage == "" {
		return server.Folder(f.dir, func(reason string) { logger.Warn("waiting", "reason", reason) }), nil
	}
	// A password in a flag would show in the list of processes.
	dsn := os.Getenv("HOPLOG_MYSQL_DSN")
	if f.mysqlFile != "" {
		data, err := text.Read(f.mysqlFile, 16<<10)
		if err != nil {
			return nil, err
		}
		dsn = strings.TrimSpace(string(data))
	}
	if dsn == "" {
		return nil, errors.New("--storage needs a MySQL database too: give --mysql-dsn-file, or set HOPLOG_MYSQL_DSN")
	}
	return s3log.OpenBucket(ctx, f.storage, dsn, logger)
}

// open starts the log, with the key, trust and storage of the flags added to config.
func (f *logFlags) open(ctx context.Context, config server.Config) (_ *server.Server, err error) {
	var own *home.Home // set if the key and the folder are both the home's
	if f.key == "" {
		own, config.Key, err = homeLogKey()
	} else {
		config.Key, err = readLogKey(f.key)
	}
	if err != nil {
		return nil, err
	}
	if f.dir+f.storage != "" {
		own = nil
	}
	config.Trust, err = f.loadTrust()
	if err == nil && own != nil {
		err = runner.EnsureOwnLog(ctx, own, config.Trust)
	}
	if err != nil {
		return nil, err
	}
	config.Storage, err = f.openStorage(ctx, config.Logger)
	if err != nil {
		return nil, err
	}
	return server.Open(ctx, config)
}

func homeLogKey() (*home.Home, record.Signer, error) {
	h, err := home.Open("")
	if err != nil {
		return nil, nil, err
	}
	key, err := h.Key(home.Log)
	return h, key, err
}

func readLogKey(path string) (record.Signer, error) {
	if strings.HasSuffix(path, ".pub") {
		return findAgentKey(path)
	}
	return home.ReadKey(path)
}
