package daemon

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
)

// A Service is what a daemon serves. Only Handler is required.
type Service struct {
	Handler http.Handler
	// Health says why the service cannot work now. /healthz then answers 503.
	Health func() error
	// Warning says what is amiss although the service works. /healthz prints it after "ok".
	Warning func() string
	// Ready runs once the address has been printed.
	Ready func()
	// OnDrain runs when the drain starts. It should end requests that only wait.
	OnDrain func()
	// Refuse answers a request that is over a limit (default [http.Error]).
	Refuse func(w http.ResponseWriter, reason string, status int)

	// MaxBody bounds a request's body, in bytes (default 1 MiB). A larger
	// Content-Length gets 413; a chunked body ends in an [http.MaxBytesError].
	MaxBody int64
	// MaxInFlight bounds the requests being served (default 1024). A later one
	// takes the place of one that waits for its client, or else gets 429.
	MaxInFlight int
	// ReadTimeout bounds the time to send a request (default one minute).
	ReadTimeout time.Duration
	// WriteTimeout bounds the time to take an answer (default none).
	WriteTimeout time.Duration
	// DrainTimeout is how long requests get to finish (default 30 seconds).
	DrainTimeout time.Duration
}

// Serve prints "listening on URL" and serves until ctx ends. It then lets the
// requests under way finish: their contexts do not end with ctx.
func (d *Daemon) Serve(ctx context.Context, s Service) error {
	server := &http.Server{
		Handler:           d.handler(s),
		ErrorLog:          slog.NewLogLogger(d.Logger.Handler(), slog.LevelWarn),
		ConnContext:       withConnection,
		MaxHeaderBytes:    64 << 10,
		ReadHeaderTimeout: 10 * time.Second,
		ReadTimeout:       cmp.Or(s.ReadTimeout, time.Minute),
		WriteTimeout:      s.WriteTimeout,
		IdleTimeout:       2 * time.Minute,
	}
	defer server.Close()
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(d.listener) }()
	fmt.Fprintln(d.out, "listening on", d.URL)
	if s.Ready != nil {
		s.Ready()
	}
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}

	d.Logger.Info("draining")
	if s.OnDrain != nil {
		server.RegisterOnShutdown(s.OnDrain)
	}
	limit := cmp.Or(s.DrainTimeout, 30*time.Second)
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), limit)
	defer cancel()
	if err := server.Shutdown(ctx); err != nil {
		return fmt.Errorf("requests were still running after %s, and were cut off: %w", limit, err)
	}
	d.Logger.Info("stopped")
	return nil
}

func (d *Daemon) handler(s Service) http.Handler {
	requests := prometheus.NewCounterVec(prometheus.CounterOpts{
		Name: "hoplog_http_requests_total",
		Help: "Requests answered, by status code.",
	}, []string{"code"})
	d.Metrics.MustRegister(requests)
	metrics := promhttp.HandlerFor(d.Metrics, promhttp.HandlerOpts{MaxRequestsInFlight: 4})
	service := promhttp.InstrumentHandlerCounter(requests, limit(s, d.rate))

	// The two probes stand outside the limits: they matter most under load.
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("X-Content-Type-Options", "nosniff")
		switch {
		case r.URL.IsAbs(): // a request to a proxy, for some site's path
			service.ServeHTTP(w, r)
		case r.URL.Path == "/metrics":
			w.Header().Set("Cache-Control", "no-store")
			metrics.ServeHTTP(w, r)
		case r.URL.Path == "/healthz":
			w.Header().Set("Cache-Control", "no-store")
			s.health(w)
		default:
			service.ServeHTTP(w, r)
		}
	})
}

func (s Service) health(w http.ResponseWriter) {
	if s.Health != nil {
		if err := s.Health(); err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
			return
		}
	}
	answer := "ok"
	if s.Warning != nil {
		if warning := s.Warning(); warning != "" {
			answer += ", but " + warning
		}
	}
	w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	fmt.Fprintln(w, answer)
}
