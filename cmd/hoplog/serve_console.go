package main

import (
	"errors"
	"fmt"
	"net/http"

	"github.com/spf13/cobra"

	"example.com/hoplog/cmd/internal/console"
	"example.com/hoplog/cmd/internal/daemon"
	"example.com/hoplog/cmd/internal/graph"
)

// serveWithConsole serves the API and, on loopback, the console beside it.
func (f *serveFlags) serveWithConsole(cmd *cobra.Command, d *daemon.Daemon, service daemon.Service, config console.Config) (err error) {
	if f.falkorDB != "" {
		config.Graphs, err = graph.Connect(cmd.Context(), f.falkorDB)
		if err != nil {
			return fmt.Errorf("--falkordb: %w", err)
		}
		defer config.Graphs.Close()
	}
	config.URL = d.URL
	config.Link = func(link string) {
		fmt.Fprintln(cmd.OutOrStdout(), "sign in to the console, once and within two hours:", link)
	}
	pages, err := console.New(config)
	if errors.Is(err, console.ErrNotLoopback) && f.falkorDB == "" {
		cmd.PrintErrln("There is no console at this address: its pages are served on loopback only.")
		return d.Serve(cmd.Context(), service)
	} else if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, pages.Close()) }()

	mux := http.NewServeMux()
	mux.Handle("/v1/", http.MaxBytesHandler(service.Handler, service.MaxBody))
	mux.Handle("/", pages)
	service.Handler, service.MaxBody = mux, console.MaxBody
	service.Ready = func() { config.Link(pages.SignInLink()) }
	return d.Serve(cmd.Context(), service)
}
