// Package console is hoplog's web pages. Call [New], serve the result on
// loopback, and give the owner [Console.SignInLink]. [WriteReport] writes a
// bundle's report as one page that needs no server.
//
// The pages decide nothing: they call the control plane and the verifier, as
// the commands do. Approvals and releases are signed in the browser.
//
// routes.go lists every page, and task_list.go every task. A page's markup is in templates/.
package console

import (
	"context"
	"errors"
	"net/http"
	"os"
	"sync"
	"time"

	"example.com/hoplog/broker/approvals"
	"example.com/hoplog/cmd/internal/graph"
	"example.com/hoplog/runner"
	"example.com/hoplog/runner/api"
	"example.com/hoplog/sandbox"
)

// MaxBody is the largest request that any page takes, in bytes.
const MaxBody = maxBundle + 4<<20

// A Config says what a console shows. Only Graphs is optional.
type Config struct {
	// URL is where it is served, such as http://127.0.0.1:8080.
	URL      string
	Recorder *runner.Recorder
	Engine   *sandbox.Engine
	// Control is the control plane of that recorder and engine. The console is its host.
	Control *api.Server
	// Graphs also stores each graph that is looked at, for questions across runs.
	Graphs *graph.Store
	// Link is given each further sign-in link that a browser asks for. It must
	// show the link to the console's owner alone.
	Link func(url string)

	now func() time.Time
}

// A Console is an [http.Handler].
type Console struct {
	Config
	guard       *Guard
	mux         *http.ServeMux
	approvals   *approvals.Queue
	runs        *Catalogue
	cache       *bundleCache
	roles       *roles
	reviewCache reviewCache
	// receipts maps a seat to what the control plane said of its upload.
	receipts sync.Map

	// Work that outlives its request ends with ctx.
	ctx     context.Context
	stop    context.CancelCauseFunc
	mu      sync.Mutex
	working sync.WaitGroup
	slots   chan struct{}
	started []*taskRun              // the oldest first
	played  map[string]*scenarioRun // the latest of each scenario
}

// New returns a console. Close it before the control plane, the recorder and the engine.
func New(config Config) (_ *Console, err error) {
	if config.now == nil {
		config.now = time.Now
	}
	c := &Console{Config: config, mux: http.NewServeMux(), runs: newCatalogue(config.Recorder.Home)}
	c.guard, err = newGuard(config.URL, config.now)
	if err != nil {
		return nil, err
	}
	c.approvals, err = approvals.Open(c.Recorder.Home.Path(approvals.Folder))
	if err != nil {
		return nil, err
	}
	c.cache, err = newBundleCache(c.Recorder.Home.Path("console"))
	if err != nil {
		return nil, err
	}
	c.roles = newRoles(c.Control, c.Recorder.Home.Path("console", "own"))
	c.ctx, c.stop = context.WithCancelCause(context.Background())
	c.slots = make(chan struct{}, maxRunning)
	c.played = map[string]*scenarioRun{}
	for pattern, page := range routes {
		c.mux.Handle(pattern, c.handler(page, true))
	}
	c.mux.Handle("/", c.handler(func(*request) error { return errNoPage }, true))
	c.mux.Handle("GET /signin", c.handler((*request).signIn, false))
	c.mux.Handle("POST /signin", c.handler((*request).askForLink, false))
	c.mux.HandleFunc("GET /static/{name}", func(w http.ResponseWriter, r *http.Request) {
		http.ServeFileFS(w, r, files, "static/"+r.PathValue("name"))
	})
	return c, nil
}

// SignInLink returns a new link that signs one browser in, within two hours.
func (c *Console) SignInLink() string { return c.guard.NewLink() }

func (c *Console) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if err := c.guard.Admit(w, r); err != nil {
		http.Error(w, err.Error(), http.StatusForbidden)
		return
	}
	c.mux.ServeHTTP(w, r)
}

// Close stops the tasks that still run, waits until they are recorded as
// failed, and removes the console's copies of bundles.
func (c *Console) Close() error {
	c.mu.Lock()
	c.stop(errors.New("the console was stopped"))
	c.mu.Unlock()
	c.working.Wait()
	return errors.Join(c.cache.lock.Close(), os.RemoveAll(c.cache.dir))
}

// background starts work that [Console.Close] waits for.
func (c *Console) background(work func()) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.ctx.Err() != nil {
		return refuse(http.StatusServiceUnavailable, "The console is stopping", "Start hoplog serve again.")
	}
	c.working.Go(work)
	return nil
}
