package main

import (
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"example.com/hoplog/cmd/internal/archive"
	"example.com/hoplog/cmd/internal/cli"
	"example.com/hoplog/log/text"
	"example.com/hoplog/runner"
)

func newArchiveCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "archive",
		GroupID: groupOperate,
		Short:   "Keep bundles and blobs in S3, checked by digest when read",
		Long: `Keep bundles and blobs in S3. The server and the credentials come from
AWS_ENDPOINT_URL, AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY and AWS_REGION, or from ~/.aws.`,
	}
	cmd.AddCommand(newArchivePutCommand(), newArchiveGetCommand())
	return cmd
}

func newArchivePutCommand() *cobra.Command {
	var flags recorderFlags
	var to string
	var evict bool
	cmd := &cobra.Command{
		Use:   "put RUN --to s3://BUCKET/PREFIX",
		Short: "Store an ended run's bundle and blobs, and print the bundle's URL",
		Long: `Verify a run's bundle, store it and its blobs, read them back, and print the bundle's
URL. They hold the run's content, unencrypted: use a private bucket, not the log's.`,
		Example: "  hoplog archive put 3f9a --to s3://evidence/runs --evict",
		Args:    cli.OneArgument("the run's id, from hoplog runs"),
		RunE: func(cmd *cobra.Command, args []string) error {
			rec, err := flags.connect(cmd)
			if err != nil {
				return err
			}
			defer rec.Close()
			id, err := runner.Find(rec.Home, args[0])
			if err != nil {
				return err
			}
			url, err := archive.Put(cmd.Context(), rec, id, to, evict)
			if err == nil {
				fmt.Fprintln(cmd.OutOrStdout(), text.Line(url))
			}
			return err
		},
	}
	flags.add(cmd)
	cmd.Flags().StringVar(&to, "to", "", "the `s3://BUCKET/PREFIX` to store under")
	cmd.Flags().BoolVar(&evict, "evict", false, "then delete the blobs here; hoplog export reads them from S3")
	cmd.MarkFlagRequired("to")
	return cmd
}

func newArchiveGetCommand() *cobra.Command {
	var out string
	cmd := &cobra.Command{
		Use:   "get URL --out FILE",
		Short: "Fetch an archived bundle",
		Long: `Fetch a bundle, and check it against the digest in its URL. It needs no home.
The exit status is 1 if the object was altered.`,
		Example: `  hoplog archive get "$URL" --out run.hoplog`,
		Args:    cli.OneArgument("the URL that hoplog archive put printed"),
		RunE: func(cmd *cobra.Command, args []string) error {
			if _, err := os.Lstat(out); err == nil {
				return fmt.Errorf("%s exists: choose another --out", out)
			}
			err := archive.Fetch(cmd.Context(), args[0], out)
			if errors.Is(err, archive.ErrAltered) {
				return &cli.ExitError{Status: 1, Err: err}
			}
			return err
		},
	}
	cmd.Flags().StringVar(&out, "out", "", "write the bundle to this new `FILE`")
	cmd.MarkFlagRequired("out")
	return cmd
}
