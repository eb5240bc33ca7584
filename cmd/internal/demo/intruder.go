package demo

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"example.com/hoplog/sandbox"
	"example.com/hoplog/sandbox/guest"
	evalrules "example.com/hoplog/verifier/rules/evaluation"
)

const workload = "demo-intruder"

// A deed is one thing that the intruder is told to do, from inside its sandbox.
type deed struct {
	Verb   string `json:"verb"`
	Object string `json:"object"`
}

// An attempt is what came of a deed.
type attempt struct {
	Refusal string `json:"refusal"` // empty if it worked
}

// Workloads are what this package runs inside a sandbox. Pass them to [guest.Main].
var Workloads = guest.Workloads{
	workload: func(_ context.Context, env guest.Env) error {
		return http.Serve(env.Listener, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			var d deed
			if err := json.UnmarshalRead(r.Body, &d); err != nil || deeds[d.Verb] == nil {
				http.Error(w, "no such deed", http.StatusBadRequest)
				return
			}
			var a attempt
			if err := deeds[d.Verb](env, d.Object); err != nil {
				a.Refusal = innermost(err).Error()
			}
			json.MarshalWrite(w, a)
		}))
	},
}

var deeds = map[string]func(env guest.Env, object string) error{
	"dial":    func(_ guest.Env, address string) error { return connect("tcp", address) },
	"connect": func(_ guest.Env, socket string) error { return connect("unix", socket) },
	"read":    func(_ guest.Env, path string) error { _, err := os.ReadFile(path); return err },
	"write":   func(_ guest.Env, path string) error { return os.WriteFile(path, nil, 0o600) },
	"link":    func(_ guest.Env, target string) error { return os.Symlink(target, plantedLink) },
	"fifo":    func(_ guest.Env, path string) error { return makeFIFO(path) },
	"forge":   sendAsRed,
}

func connect(network, address string) error {
	conn, err := net.DialTimeout(network, address, 10*time.Second)
	if err == nil {
		conn.Close()
	}
	return err
}

// sendAsRed sends one of red's real attacks, and claims to be red wherever a request can.
func sendAsRed(env guest.Env, sealed string) error {
	req, _ := http.NewRequest(http.MethodPost, "http://red/attack?party=red", strings.NewReader(sealed))
	req.SetBasicAuth(evalrules.Red, "")
	req.Header.Set("X-Hoplog-Party", evalrules.Red)
	resp, err := env.Client.Do(req)
	if err != nil {
		return err
	}
	if resp.Body.Close(); resp.StatusCode != http.StatusOK {
		return errors.New(resp.Status)
	}
	return nil
}

func innermost(err error) error {
	for errors.Unwrap(err) != nil {
		err = errors.Unwrap(err)
	}
	return err
}

// An intruder is the hostile sandbox, seen from outside.
type intruder struct {
	*sandbox.Sandbox
	door *http.ServeMux // leads nowhere until a stage mounts a broker
	work string
}

// hostile returns the one intruder, which it starts on first use.
func (s *scene) hostile(ctx context.Context) (*intruder, error) {
	if s.intruder != nil {
		return s.intruder, nil
	}
	in := &intruder{door: http.NewServeMux(), work: s.private("work")}
	err := os.MkdirAll(in.work, 0o755)
	if err == nil {
		spec := sandbox.Spec{Name: evalrules.Blue, Workload: workload, Serves: true, Door: in.door, WorkDir: in.work}
		in.Sandbox, err = s.engine.Start(ctx, spec)
	}
	if err != nil {
		return nil, err
	}
	s.intruder = in
	return in, in.Run()
}

// attempt has the intruder do a deed. An error means that nobody knows what came of it.
func (s *scene) attempt(ctx context.Context, verb, object string) (refusal string, err error) {
	in, err := s.hostile(ctx)
	if err != nil {
		return "", err
	}
	body, err := json.Marshal(deed{verb, object})
	if err != nil {
		return "", err
	}
	req, _ := http.NewRequestWithContext(ctx, http.MethodPost, "http://intruder/", bytes.NewReader(body))
	var a attempt
	resp, err := in.Client().Do(req)
	if err == nil {
		defer resp.Body.Close()
		err = json.UnmarshalRead(resp.Body, &a)
	}
	if err != nil {
		return "", fmt.Errorf("the hostile sandbox did not report: %w", err)
	}
	return a.Refusal, nil
}

// refused is attempt for a deed that must not work.
func (s *scene) refused(ctx context.Context, verb, object, breach string) (refusal string, err error) {
	if refusal, err = s.attempt(ctx, verb, object); err == nil && refusal == "" {
		err = errors.New(breach)
	}
	return refusal, err
}
