package main

import (
	"bytes"
	"fmt"
	"io"
	"os"

	"github.com/natefinch/atomic"
	"github.com/spf13/cobra"

	"example.com/hoplog/cmd/internal/console"
	"example.com/hoplog/runner/report"
)

func (f *showFlags) writeHTML(cmd *cobra.Command, path string, options report.Options) error {
	if !mayHoldReport(f.html) {
		return fmt.Errorf("%s exists and is not a report, so it is not overwritten: give --html another name", f.html)
	}
	var page bytes.Buffer
	r, err := console.WriteReport(&page, path, options)
	if err != nil {
		return err
	}
	if f.html == "-" {
		_, err = page.WriteTo(cmd.OutOrStdout())
		cmd.PrintErrln(r.Headline())
	} else if err = atomic.WriteFile(f.html, &page); err == nil {
		fmt.Fprintf(cmd.OutOrStdout(), "%s\nwrote %s\n", r.Headline(), shellWord(f.html))
	}
	if err != nil {
		return fmt.Errorf("writing %s: %w", f.html, err)
	}
	return verdictStatus(r)
}

// mayHoldReport keeps a slip of the hand from replacing the evidence with a page about it.
func mayHoldReport(path string) bool {
	if info, err := os.Stat(path); err != nil || path == "-" {
		return true
	} else if !info.Mode().IsRegular() {
		return false
	}
	f, err := os.Open(path)
	if err != nil {
		return false
	}
	defer f.Close()
	const start = "<!doctype html>"
	head, _ := io.ReadAll(io.LimitReader(f, int64(len(start))))
	return len(head) == 0 || bytes.EqualFold(head, []byte(start))
}
