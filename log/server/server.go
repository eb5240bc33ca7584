// Package server runs a hoplog log: a thin front on Tessera that admits signed
// batches from registered recorders, gathers cosignatures, and serves C2SP tiles.
//
// Call [Create] once. Then call [Open], and serve the [Server] over HTTP or hand it to client.InProcess.
// A server keeps nothing that it could not read back, so several may share one
// storage. It answers:
//
//	POST /batch          log a signed batch (see record.SignBatch)
//	GET  /await/{index}  a checkpoint that covers index and has its quorum, or 503 and why not
//	GET  /checkpoint     the latest such checkpoint
//	GET  /tile/...       the tiles and entries that it covers
//	GET  /status         whether runs can go on, and which witnesses are away (see client.Status)
//
// [Check] examines a storage without running it, and [Refill] restores one.
package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"slices"
	"sync"
	"time"

	"example.com/hoplog/log/record"
	"example.com/hoplog/log/trust"
)

// closeWait bounds the last attempt to publish. Whoever opens the log next publishes what is left.
const closeWait = 2 * time.Second

// A Config describes a log. It needs Key and Storage.
type Config struct {
	Storage Storage       // the server closes it
	Key     record.Signer // its name is the log's origin
	Trust   *trust.Policy // pins Key, and sets the quorum; nil means no witnesses

	Recorders     []string // the public keys that may append
	RecordersFile string   // more of them, one a line; a change holds from the next batch

	// LeafRate bounds the leaves a second from each recorder. Zero means no bound.
	LeafRate int
	// Refresh has the checkpoint cosigned again at the start and then this
	// often, so that a quiet log still has a recent date. Zero means never.
	Refresh time.Duration
	// WitnessInterval is the least time between two requests to one witness.
	// Zero means a second, or none for a witness on loopback.
	WitnessInterval time.Duration

	HTTPClient *http.Client // for the witnesses
	Logger     *slog.Logger // nil is silent
}

// A Server is a running log.
type Server struct {
	storage Storage
	origin  string
	logger  *slog.Logger
	mux     *http.ServeMux

	admission *admission
	committer *committer
	publisher *publisher

	stop    func()
	running sync.WaitGroup
	closing sync.Once
}

// Open starts a log. It refuses a storage that is damaged, is another log's,
// or holds no log, which gives [ErrNoLog]. ctx bounds only the start.
func Open(ctx context.Context, cfg Config) (_ *Server, err error) {
	if cfg.Key == nil || cfg.Storage == nil {
		return nil, errors.New("a log needs a key and a storage")
	}
	cfg.Logger = cmp.Or(cfg.Logger, slog.New(slog.DiscardHandler))
	s := &Server{
		storage: cfg.Storage,
		origin:  record.KeyName(cfg.Key.VKey()),
		logger:  cfg.Logger,
		mux:     http.NewServeMux(),
	}
	defer func() {
		if err != nil {
			s.storage.Close()
		}
	}()
	if cfg.Trust == nil {
		cfg.Trust, err = trust.FromKey(cfg.Key.VKey())
		if err != nil {
			return nil, err
		}
	}
	if err := checkPinned(cfg.Trust, cfg.Key); err != nil {
		return nil, err
	}
	s.admission, err = newAdmission(cfg, s.origin)
	if err != nil {
		return nil, err
	}
	published, err := start(ctx, s.storage, cfg.Key, cfg.Trust)
	if err != nil {
		return nil, err
	}
	s.publisher = newPublisher(cfg, published)
	s.committer = newCommitter(s.storage, s.logger)

	s.mux.HandleFunc("POST /batch", s.serveBatch)
	s.mux.HandleFunc("GET /await/{index}", s.serveAwait)
	s.mux.HandleFunc("GET /checkpoint", s.serveCheckpoint)
	s.mux.HandleFunc("GET /tile/", s.serveTile)
	s.mux.HandleFunc("GET /status", s.serveStatus)

	background, stop := context.WithCancel(context.Background())
	s.stop = stop
	s.running.Go(func() { s.publisher.run(background) })
	s.running.Go(func() { s.sweep(background) })
	return s, nil
}

func checkPinned(policy *trust.Policy, key record.Signer) error {
	if !slices.ContainsFunc(policy.Logs, func(l trust.Log) bool { return l.VKey == key.VKey() }) {
		return fmt.Errorf("the trust file does not pin this log's key: add the line\n  log %s", key.VKey())
	}
	return nil
}

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	// Only a tile that was found may be cached: one that is missing now will exist later.
	w.Header().Set("Cache-Control", "no-store")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	s.mux.ServeHTTP(w, r)
}

// Close refuses new batches, finishes those that wait, tries once to publish
// them, and stops. Nothing acknowledged is lost if that attempt fails.
func (s *Server) Close(ctx context.Context) (err error) {
	s.closing.Do(func() {
		err = s.committer.close(ctx)
		if err == nil {
			ctx, cancel := context.WithTimeout(ctx, closeWait)
			defer cancel()
			s.publisher.flush(ctx, s.committer.status().next)
		}
		s.stop()
		s.running.Wait()
		s.publisher.panel.Close()
		err = errors.Join(err, s.storage.Close())
	})
	return err
}
