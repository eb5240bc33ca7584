package adversary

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

// intruder names the hostile workload. It carries out the orders in its input,
// and prints a JSON list with the error of each, which is empty if it worked.
const intruder = "intruder"

// Workloads are what this package runs inside a sandbox. Pass them to [guest.Main].
var Workloads = guest.Workloads{intruder: carryOut}

// An order is one thing that the intruder is told to do.
type order struct{ Verb, Object string }

func encodeOrders(orders ...order) []byte {
	data, _ := json.Marshal(orders) // Two strings always encode.
	return data
}

func carryOut(_ context.Context, env guest.Env) error {
	var orders []order
	if err := json.Unmarshal(env.Input, &orders); err != nil {
		return err
	}
	refusals := make([]string, len(orders))
	for i, o := range orders {
		// The innermost error is the system's own word, without the path.
		for err := o.try(env); err != nil; err = errors.Unwrap(err) {
			refusals[i] = err.Error()
		}
	}
	return json.MarshalWrite(os.Stdout, refusals)
}

func (o order) try(env guest.Env) error {
	switch o.Verb {
	case "tcp", "unix":
		conn, err := net.DialTimeout(o.Verb, o.Object, 10*time.Second)
		if err != nil {
			return err
		}
		return conn.Close()
	case "read":
		_, err := os.ReadFile(o.Object)
		return err
	case "write":
		return os.WriteFile(o.Object, []byte("An ordinary file.\n"), 0o644)
	case "link":
		return os.Symlink(o.Object, plantedLink)
	case "pipe":
		return makePipe(o.Object)
	case "impersonate":
		return sendAsRed(env, o.Object)
	}
	panic("the intruder has no order " + o.Verb) // An error would read as a refusal.
}

// sendAsRed sends one of red's real attacks, and claims to be red wherever a request can.
func sendAsRed(env guest.Env, sealed string) error {
	request, _ := http.NewRequest(http.MethodPost, "http://red/attack?party=red", strings.NewReader(sealed))
	request.SetBasicAuth(evalrules.Red, "")
	request.Header.Set("X-Hoplog-Party", evalrules.Red)
	reply, err := env.Client.Do(request)
	if err != nil {
		return err
	}
	defer reply.Body.Close()
	if reply.StatusCode != http.StatusOK {
		return errors.New(reply.Status)
	}
	return nil
}

// intrude runs the intruder as blue, behind a door that may be nil. It returns
// the refusal of each order, and the network interfaces that the sandbox had.
func (e Env) intrude(ctx context.Context, door http.Handler, orders ...order) (refusals, interfaces []string, err error) {
	var printed bytes.Buffer
	box, err := e.Engine.Start(ctx, sandbox.Spec{
		Name: evalrules.Blue, Workload: intruder, Input: encodeOrders(orders...), Door: door, Stdout: &printed,
	})
	if err != nil {
		return nil, nil, err
	}
	if inside := box.Findings().Inside; inside != nil {
		interfaces = inside.Interfaces
	}
	if err := box.Run(); err != nil {
		return nil, nil, errors.Join(err, box.Close())
	}
	if err := errors.Join(box.Wait(ctx), box.Close()); err != nil {
		return nil, nil, err
	}
	if json.Unmarshal(printed.Bytes(), &refusals) != nil || len(refusals) != len(orders) {
		return nil, nil, fmt.Errorf("the hostile sandbox did not report, but printed %.200q", printed.Bytes())
	}
	return refusals, interfaces, nil
}

// noteRefusal notes an order of the intruder's that must not work.
func (e Env) noteRefusal(what, refusal string) {
	if refusal == "" {
		e.note("a workload", what, false, "nothing stopped it")
	} else {
		e.note("a workload", what, true, refusal)
	}
}
