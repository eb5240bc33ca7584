// Package runner takes a run from creation to release.
//
// Call [Connect] for a [Recorder]. One person records a whole run with
// [Recorder.Record]. Separate parties take its steps one by one:
// [Recorder.Open], then [Run.Freeze], [Run.Start], [Run.Seal], [Run.Release]
// and [Recorder.Export].
//
// The sub-packages hold the kinds of run.
package runner

import (
	"context"
	"fmt"
	"time"

	"example.com/hoplog/broker/journal"
	"example.com/hoplog/log/client"
	"example.com/hoplog/log/server"
	"example.com/hoplog/log/trust"
	"example.com/hoplog/runner/home"
)

// closeWait bounds the embedded log's last attempt to publish.
const closeWait = 5 * time.Second

// A Config says where runs are kept and logged. The zero Config uses the
// default home and its embedded log.
type Config struct {
	Home      string // see [home.Locate]
	LogURL    string // a log server, in place of the embedded log
	TrustFile string // pins that log, in place of the home's trust file
	// Wait bounds each wait for the log and its witnesses. Zero means [journal.DefaultWait].
	Wait time.Duration
	// Notice is told what a person should know: why a run waits, or that a crashed one was closed.
	Notice func(string)
}

// A Recorder opens runs in one home and one log. It is safe for concurrent use.
type Recorder struct {
	Home  *home.Home
	Trust *trust.Policy
	Log   *client.Client

	journal  journal.Config
	notice   func(string)
	embedded *server.Server
}

// Connect opens the home and the log, and settles the runs that a crash left.
func Connect(ctx context.Context, config Config) (_ *Recorder, err error) {
	r := &Recorder{notice: config.Notice}
	if r.notice == nil {
		r.notice = func(string) {}
	}
	if config.TrustFile != "" {
		r.Trust, err = trust.Load(config.TrustFile)
		if err != nil {
			return nil, err
		}
	}
	r.Home, err = home.Open(config.Home)
	if err != nil {
		return nil, err
	}
	if r.Trust == nil {
		r.Trust, err = r.Home.Trust()
		if err != nil {
			return nil, err
		}
	}
	key, err := r.Home.Key(home.Recorder)
	if err != nil {
		return nil, err
	}
	if config.LogURL != "" {
		r.Log, err = client.New(config.LogURL, r.Trust, client.WithNotice(r.notice))
	} else {
		err = r.embed(ctx)
	}
	if err != nil {
		return nil, err
	}
	if config.Wait <= 0 {
		config.Wait = journal.DefaultWait
	}
	r.journal = journal.Config{Log: r.Log, Key: key, Wait: config.Wait}
	if err := r.recoverRuns(ctx); err != nil {
		r.Close()
		return nil, err
	}
	return r, nil
}

func (r *Recorder) embed(ctx context.Context) error {
	key, err := r.Home.Key(home.Log)
	if err != nil {
		return err
	}
	r.embedded, err = server.Open(ctx, server.Config{
		Dir: r.Home.LogDir(), Key: key, Trust: r.Trust, RecordersFile: r.Home.RecordersFile(),
	})
	if err != nil {
		return fmt.Errorf("opening the embedded log: %w", err)
	}
	r.Log = client.InProcess(r.embedded, r.Trust, client.WithNotice(r.notice))
	return nil
}

// Close stops the embedded log, if there is one. Close the runs first.
func (r *Recorder) Close() error {
	if r.embedded == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.Background(), closeWait)
	defer cancel()
	return r.embedded.Close(ctx)
}
