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
	"os"
	"sync"
	"time"

	"example.com/hoplog/broker/journal"
	"example.com/hoplog/log/client"
	"example.com/hoplog/log/record"
	"example.com/hoplog/log/server"
	"example.com/hoplog/log/trust"
	"example.com/hoplog/runner/home"
	"example.com/hoplog/verifier/rules"
)

const (
	// closeWait bounds the embedded log's last attempt to publish.
	closeWait = 5 * time.Second
	// probeWait bounds a wait that a command can do without.
	probeWait = 5 * time.Second
)

// A Config says where runs are kept and logged. The zero Config uses the
// default home and its log: see [home.Home.ChooseLog].
type Config struct {
	Home string // see [home.Locate]
	// LogURL is a log server. It may also be a log's folder or mirror, from which runs can only be exported.
	LogURL    string
	TrustFile string // pins that log, in place of the home's trust file
	// Wait bounds each wait for the log and its witnesses. Zero means [journal.DefaultWait].
	Wait time.Duration
	// Notice is told what a person should know: why a run waits, or that a crashed one was closed.
	Notice func(string)
}

// A Recorder opens runs in one home and one log. It is safe for concurrent use.
type Recorder struct {
	Home      *home.Home
	Trust     *trust.Policy
	TrustFile string // where Trust was read
	Log       *client.Client

	journal  journal.Config
	notice   func(string)
	url      string         // of a log server
	embedded *server.Server // nil unless the log is the home's own
	plan     *rules.Plan    // set by Follow

	recovering sync.Mutex
	recovered  bool
}

// Connect opens the home and the log, and settles the runs that a crash left.
func Connect(ctx context.Context, config Config) (*Recorder, error) {
	r, err := attach(ctx, config)
	if err != nil || r.readOnly() {
		return r, err
	}
	if err := r.recoverRuns(ctx); err != nil {
		r.Close()
		return nil, err
	}
	return r, nil
}

// attach opens the home and the log, and settles nothing.
func attach(ctx context.Context, config Config) (_ *Recorder, err error) {
	if config.Wait <= 0 {
		config.Wait = journal.DefaultWait
	}
	r := &Recorder{notice: oneAtATime(config.Notice)}
	if config.TrustFile != "" {
		// A mistyped path should not leave a new home behind.
		if _, err := trust.Load(config.TrustFile); err != nil {
			return nil, err
		}
	}
	r.Home, err = home.Open(config.Home)
	if err != nil {
		return nil, err
	}
	choice, err := r.Home.ChooseLog(home.LogChoice{URL: config.LogURL, TrustFile: config.TrustFile})
	if err != nil {
		return nil, err
	}
	r.TrustFile = choice.TrustFile
	r.Trust, err = trust.Load(choice.TrustFile)
	if err != nil {
		return nil, err
	}
	key, err := r.Home.Key(home.Recorder)
	if err != nil {
		return nil, err
	}
	if err := r.openLog(ctx, choice.URL, config.Wait); err != nil {
		return nil, err
	}
	r.journal = journal.Config{
		Log: r.Log, Key: key, Wait: config.Wait, Notice: r.notice,
		Opening: func(id record.RunID) error { return markUnfinished(r.Home, id) },
	}
	return r, nil
}

// oneAtATime lets a notice be a plain function, though the log and the journals call it from their goroutines.
func oneAtATime(notice func(string)) func(string) {
	var mu sync.Mutex
	return func(message string) {
		mu.Lock()
		defer mu.Unlock()
		if notice != nil {
			notice(message)
		}
	}
}

func (r *Recorder) openLog(ctx context.Context, location string, wait time.Duration) (err error) {
	options := []client.Option{client.WithNotice(r.notice), client.WithWait(wait), client.WithMemory(r.Home)}
	if location == "" {
		ctx, cancel := context.WithTimeout(ctx, wait)
		defer cancel()
		return r.embed(ctx, options)
	}
	if info, err := os.Stat(location); err == nil && info.IsDir() {
		// A mirror may be older than what the home has seen, and is none the worse for it.
		r.Log = client.Folder(location, r.Trust)
		return nil
	}
	r.url = location
	r.Log, err = client.New(location, r.Trust, options...)
	return err
}

func (r *Recorder) readOnly() bool { return r.url == "" && r.embedded == nil }

func (r *Recorder) embed(ctx context.Context, options []client.Option) error {
	key, err := r.Home.Key(home.Log)
	if err != nil {
		return err
	}
	if err := EnsureOwnLog(ctx, r.Home, r.Trust); err != nil {
		return err
	}
	r.embedded, err = server.Open(ctx, server.Config{
		Storage:       server.Folder(r.Home.LogDir(), r.notice),
		Key:           key,
		Trust:         r.Trust,
		RecordersFile: r.Home.RecordersFile(),
	})
	if err != nil {
		return fmt.Errorf("opening the embedded log: %w", err)
	}
	r.Log = client.InProcess(r.embedded, r.Trust, options...)
	return nil
}

// withWait bounds one wait for the log.
func (r *Recorder) withWait(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeout(ctx, r.journal.Wait)
}

// Close stops the embedded log, if there is one. Close the runs first.
func (r *Recorder) Close() error {
	if r.embedded == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.Background(), min(closeWait, r.journal.Wait))
	defer cancel()
	return r.embedded.Close(ctx)
}
