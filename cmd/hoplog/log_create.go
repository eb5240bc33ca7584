package main

import (
	"errors"
	"fmt"
	"os"
	"regexp"

	"github.com/spf13/cobra"

	"example.com/hoplog/cmd/internal/cli"
	"example.com/hoplog/log/record"
	"example.com/hoplog/log/server"
	"example.com/hoplog/log/text"
	"example.com/hoplog/runner"
	"example.com/hoplog/runner/home"
)

type logCreateFlags struct {
	logFlags
	origin, recordersFile string
	witnesses, recorders  []string
	quorum                int
}

func newLogCreateCommand() *cobra.Command {
	var f logCreateFlags
	cmd := &cobra.Command{
		Use:   "create --key FILE --dir DIR",
		Short: "Start a log's history, once",
		Long: `Start a new log, and print its public key. Do this once for a key: a second history
is a fork. It can also make the key, the trust file and the recorders file.`,
		Example: `  hoplog log create --key log.key --dir log
  hoplog log create --origin log.example.com/evals --key log.key --dir log \
      --trust trust.policy --witness witness.pub=https://w.example.org:7443 \
      --recorders recorders --recorder recorder.pub`,
		Args: cli.NoArguments,
		RunE: func(cmd *cobra.Command, _ []string) error { return f.create(cmd) },
	}
	f.add(cmd)
	flags := cmd.Flags()
	flags.Lookup("trust").Usage = "write the trust `FILE` that pins the log and its witnesses"
	flags.StringVar(&f.origin, "origin", "", "make the --key file, for a log of this public `NAME`")
	flags.StringArrayVar(&f.witnesses, "witness", nil, "require the witness `KEY[=URL]`, a public key or its .pub file")
	flags.IntVar(&f.quorum, "quorum", 0, "require only `N` of the witnesses (default: all)")
	flags.StringVar(&f.recordersFile, "recorders", "", "write the `FILE` of the keys that may append")
	flags.StringArrayVar(&f.recorders, "recorder", nil, "admit the recorder `KEY`, a public key or its .pub file")
	return cmd
}

func (f *logCreateFlags) create(cmd *cobra.Command) error {
	switch {
	case f.key == "" && f.origin+f.trust+f.recordersFile != "":
		return errors.New("name the log's key with --key; hoplog init sets up the home's own log")
	case f.key != "" && f.dir+f.storage == "":
		return errors.New("name the log's folder with --dir, or its bucket with --storage")
	case len(f.witnesses) > 0 && f.trust == "":
		return errors.New("--witness needs --trust FILE, the trust file to write")
	case len(f.recorders) > 0 && f.recordersFile == "":
		return errors.New("--recorder needs --recorders FILE, the list to write")
	}
	witnesses, recorders, err := f.publicKeys()
	if err != nil {
		return err
	}
	if err := f.locateStorage(); err != nil {
		return err
	}
	storage, err := f.openStorage(cmd.Context(), nil)
	if err != nil {
		return err
	}
	defer storage.Close()
	if f.key == "" {
		h, err := home.Open("")
		if err != nil {
			return err
		}
		return runner.CreateOwnLog(cmd.Context(), h, storage)
	}
	if err := server.CheckNew(cmd.Context(), storage); err != nil {
		return err
	}
	key, err := f.newKey(cmd)
	if err != nil {
		return err
	}
	// The history starts last, so that the command can be run again after any mistake.
	if err := f.writeFiles(key, witnesses, recorders); err != nil {
		return err
	}
	if err := server.Create(cmd.Context(), storage, key); err != nil {
		return err
	}
	cmd.PrintErrf("Created the log %s in %s.\n", record.KeyName(key.VKey()), text.Line(storage.String()))
	_, err = fmt.Fprintln(cmd.OutOrStdout(), key.VKey())
	return err
}

// witnessWithURL splits KEY=URL. A key may hold "=" too.
var witnessWithURL = regexp.MustCompile(`^(.+?)=(\w+://.*)$`)

func (f *logCreateFlags) publicKeys() (witnesses []server.NewWitness, recorders []string, err error) {
	for _, value := range f.witnesses {
		key, url := value, ""
		if parts := witnessWithURL.FindStringSubmatch(value); parts != nil {
			key, url = parts[1], parts[2]
		}
		vkey, err := cli.PublicKey(key)
		if err != nil {
			return nil, nil, fmt.Errorf("--witness: %w", err)
		}
		witnesses = append(witnesses, server.NewWitness{VKey: vkey, URL: url})
	}
	for _, value := range f.recorders {
		vkey, err := cli.PublicKey(value)
		if err != nil {
			return nil, nil, fmt.Errorf("--recorder: %w", err)
		}
		recorders = append(recorders, vkey)
	}
	return witnesses, recorders, nil
}

func (f *logCreateFlags) newKey(cmd *cobra.Command) (record.Signer, error) {
	if _, err := os.Stat(f.key); errors.Is(err, os.ErrNotExist) {
		if f.origin == "" {
			return nil, fmt.Errorf("%s does not exist: to make a new key, name the log with --origin", f.key)
		}
		if _, err := writeNewKey(cmd, f.key, f.origin, false); err != nil {
			return nil, err
		}
	}
	key, err := readLogKey(f.key)
	if err == nil && f.origin != "" && record.KeyName(key.VKey()) != f.origin {
		return nil, fmt.Errorf("%s is the key of %s, not of %s", f.key, record.KeyName(key.VKey()), f.origin)
	}
	return key, err
}

func (f *logCreateFlags) writeFiles(key record.Signer, witnesses []server.NewWitness, recorders []string) error {
	policy, err := server.NewTrust(key.VKey(), witnesses, f.quorum)
	if err != nil {
		return err
	}
	if f.recordersFile != "" {
		if err := server.AddRecorder(f.recordersFile, recorders...); err != nil {
			return err
		}
	}
	if f.trust == "" {
		return nil
	}
	return server.SaveTrust(f.trust, policy, key)
}
