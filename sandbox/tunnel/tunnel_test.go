package tunnel

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
)

func TestCallsReachAServerBehindTLS(t *testing.T) {
	pool := NewPool()
	defer pool.Close()
	front := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "token" {
			http.Error(w, "who are you?", http.StatusUnauthorized)
			return
		}
		pool.ServeHTTP(w, r)
	}))
	front.StartTLS()
	defer front.Close()
	opts := Options{TLS: front.Client().Transport.(*http.Transport).TLSClientConfig}
	var refused *RefusedError
	if _, err := Listen(t.Context(), front.URL, opts); !errors.As(err, &refused) || refused.Status != 401 {
		t.Fatalf("with no token: %v", err)
	}

	opts.Header = http.Header{"Authorization": {"token"}}
	l, err := Listen(t.Context(), front.URL, opts)
	if err != nil {
		t.Fatal(err)
	}
	local := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		http.Redirect(w, r, "/next"+r.URL.Path, http.StatusFound)
	}))
	defer local.Close()
	go Forward(l, local.Listener.Addr().String())

	var calls errgroup.Group
	for i := range 10 * spare {
		calls.Go(func() error {
			resp, err := pool.Client().Get(fmt.Sprint("http://party/", i))
			if err != nil {
				return err
			}
			defer resp.Body.Close()
			if got := resp.Header.Get("Location"); got != fmt.Sprint("/next/", i) {
				return fmt.Errorf("call %d was sent on to %q", i, got)
			}
			return nil
		})
	}
	if err := calls.Wait(); err != nil {
		t.Fatal(err)
	}
}

func TestPoolIsBoundedAndForgetsTheDeparted(t *testing.T) {
	pool := NewPool()
	front := httptest.NewServer(pool)
	defer front.Close()
	ctx, leave := context.WithCancel(t.Context())
	defer leave()
	for range MaxWaiting / spare {
		if _, err := Listen(ctx, front.URL, Options{}); err != nil {
			t.Fatal(err)
		}
	}
	var refused *RefusedError
	if _, err := Listen(ctx, front.URL, Options{}); !errors.As(err, &refused) || refused.Status != 429 {
		t.Fatalf("one too many: %v", err)
	}
	for leave(); len(pool.slots) > 0; {
		time.Sleep(time.Millisecond)
	}

	l, err := Listen(t.Context(), front.URL, Options{})
	if err != nil {
		t.Fatal(err)
	}
	go func() {
		if conn, err := l.Accept(); err == nil {
			io.WriteString(conn, "back again")
			conn.Close()
		}
	}()
	conn, err := pool.DialContext(t.Context(), "", "")
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	if got, _ := io.ReadAll(conn); string(got) != "back again" {
		t.Errorf("got %q", got)
	}

	pool.Close()
	if _, err := l.Accept(); !errors.As(err, &refused) || refused.Status != 410 {
		t.Errorf("accepting from a closed pool: %v", err)
	}
	if _, err := pool.DialContext(t.Context(), "", ""); err != ErrClosed {
		t.Errorf("dialling a closed pool: %v", err)
	}
}
