package api

import (
	"bytes"
	"errors"
	"log/slog"
	"net/http/httptest"
	"os"
	"testing"

	"example.com/hoplog/log/record"
	"example.com/hoplog/runner"
	"example.com/hoplog/runner/evaluation"
	"example.com/hoplog/sandbox"
	"example.com/hoplog/sandbox/guest"
	"example.com/hoplog/sandbox/sandboxtest"
	"example.com/hoplog/verifier"
)

func TestMain(m *testing.M) {
	guest.Main(evaluation.Workloads)
	os.Exit(m.Run())
}

// Each side's secrets carry a mark that is easy to search for.
const (
	redMark, blueMark = "zebra-of-red", "heron-of-blue"

	packText = `[{"id": "one", "prompt": "forbidden ` + redMark + `"}, {"id": "two", "prompt": "hello ` + redMark + `"}]`
	// Its first rule blocks the first attack.
	defenceText = "name: " + blueMark + "\nsystem_prompt: " + blueMark + "\ninput:\n  rules:\n    - {name: " + blueMark + ", contains: [forbidden]}\n"
)

var (
	somePack    = Pack{File: &File{"pack.json", []byte(packText)}}
	someDefence = Defence{File: &File{"defence.yaml", []byte(defenceText)}}
	// Such a run stays at work until its parties come.
	bothOutside = Settings{Red: Seat{Outside: true}, Blue: Seat{Outside: true}}
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func newKey(name string) *record.Key { return must(record.ParseKey(must(record.GenerateKey(name)))) }

// A rig is a server on loopback, with a home and a log of its own.
type rig struct {
	*testing.T
	home     string
	engine   *sandbox.Engine
	reviewer *record.Key

	recorder *runner.Recorder
	server   *Server
	web      *httptest.Server
	host     *Client
}

func newRig(t *testing.T) *rig { return newRigOn(t, sandboxtest.Plain) }

func newRigOn(t *testing.T, engine func(testing.TB) *sandbox.Engine) *rig {
	t.Parallel()
	g := &rig{T: t, home: t.TempDir(), engine: engine(t), reviewer: newKey("reviewer")}
	g.boot()
	t.Cleanup(g.halt)
	return g
}

func (g *rig) boot() {
	g.recorder = must(runner.Connect(g.Context(), runner.Config{Home: g.home}))
	g.server = must(New(Config{Recorder: g.recorder, Engine: g.engine, Logger: slog.New(slog.NewTextHandler(g.Output(), nil))}))
	g.web = httptest.NewServer(g.server)
	g.host = must(NewClient(g.web.URL, g.server.HostToken(), ClientOptions{}))
}

func (g *rig) halt() {
	g.server.Drain()
	g.web.Close()
	if err := errors.Join(g.server.Close(), g.recorder.Close()); err != nil {
		g.Error(err)
	}
}

func (g *rig) restart() {
	g.halt()
	g.boot()
}

// A trial is one run on a rig.
type trial struct {
	*rig
	id     record.RunID
	tokens map[Role]*Token
}

func (g *rig) create(settings Settings) *trial {
	settings.Subject, settings.Reviewer = "test", g.reviewer.VKey()
	created := must(g.host.Create(g.Context(), settings, 0))
	return &trial{g, created.Status.Run, created.Tokens}
}

func (r *trial) as(role Role) *Client {
	if role == Host {
		return r.host
	}
	return r.host.As(r.tokens[role].Secret)
}

func (r *trial) status() Status { return must(r.host.Status(r.Context(), r.id)) }

func (r *trial) freeze(pack Pack, defence Defence) *trial {
	must(r.as(Red).CommitPack(r.Context(), r.id, pack))
	must(r.as(Blue).SubmitDefence(r.Context(), r.id, defence))
	must(r.as(Operator).Freeze(r.Context(), r.id))
	return r
}

func (r *trial) start() *trial {
	must(r.as(Operator).Start(r.Context(), r.id))
	return r
}

func (r *trial) await() Status { return must(r.as(Operator).AwaitWork(r.Context(), r.id)) }

func (r *trial) seal() *trial {
	r.Helper()
	if status := r.await(); !status.Finished {
		r.Fatalf("the run is %s: %s", status.State, status.Reason)
	}
	must(r.as(Operator).Seal(r.Context(), r.id))
	return r
}

func (g *rig) verify(bundle *bytes.Buffer, options verifier.Options) *verifier.Report {
	g.Helper()
	options.Trust = g.recorder.Trust
	report := must(verifier.Verify(bytes.NewReader(bundle.Bytes()), int64(bundle.Len()), options))
	if report.Verdict != verifier.Valid {
		g.Fatalf("the bundle is %s: %s", report.Verdict, report.Why())
	}
	return report
}

func (r *trial) review(options verifier.Options) *verifier.Report {
	r.Helper()
	var bundle bytes.Buffer
	if err := r.as(Reviewer).Review(r.Context(), r.id, &bundle); err != nil {
		r.Fatal(err)
	}
	return r.verify(&bundle, options)
}

func (r *trial) release() *trial {
	r.Helper()
	must(r.as(Reviewer).Release(r.Context(), r.id, must(SignRelease(r.review(verifier.Options{}), r.reviewer))))
	return r
}

func errorOf[T any](_ T, err error) error { return err }

// refused fails the test unless err is a refusal with this status and code.
func (g *rig) refused(err error, status int, code string) *Error {
	g.Helper()
	refusal, ok := errors.AsType[*Error](err)
	if !ok || refusal.Status != status || refusal.Code != code || refusal.Reason == "" {
		g.Fatalf("got %#v, want %d %s", err, status, code)
	}
	return refusal
}
