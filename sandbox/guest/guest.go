// Package guest is the program that starts first in every sandbox. A program or
// test binary that starts sandboxes calls [Main] first, with its built-in workloads.
//
// The guest is hoplog's own binary, whatever the image. It measures the
// sandbox and reports, waits for the word to begin, forwards a loopback port
// to the door, runs the workload, and ends when the workload or the runner does.
package guest

import (
	"context"
	"errors"
	"fmt"
	"math"
	"net"
	"net/http"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"

	"example.com/hoplog/sandbox/internal/wire"
	"example.com/hoplog/sandbox/tunnel"
)

// Env is what a built-in workload is given.
type Env struct {
	Name     string       // the sandbox's
	Input    []byte       // the Input of its Spec
	Client   *http.Client // sends any http:// URL to the door
	DoorURL  string       // the door, on a loopback port
	Listener net.Listener // the runner's calls, if the Spec says Serves
}

// A Workload runs inside the guest. Its context ends when the sandbox gets a
// signal. An error is printed to standard error, and the exit status is 1.
type Workload func(ctx context.Context, env Env) error

// Workloads holds built-in workloads under the names that a sandbox's Spec gives.
type Workloads map[string]Workload

// Idle names the workload that every guest has. It ends at once.
const Idle = "idle"

// Main does not return if this process was started as a guest, and otherwise
// does nothing.
func Main(sets ...Workloads) {
	if len(os.Args) > 1 && os.Args[1] == wire.Command {
		os.Exit(Run(os.Args[2:], sets...))
	}
}

// Run plays the role that the arguments after "guest" name, and returns the
// exit status.
func Run(args []string, sets ...Workloads) int {
	var err error
	if len(args) == 2 && args[0] == wire.RoleWorkload {
		err = serve(args[1], merge(sets))
	} else {
		err = hostRole(args)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "hoplog guest:", err)
		return 125
	}
	return 0
}

func merge(sets []Workloads) Workloads {
	all := Workloads{Idle: func(context.Context, Env) error { return nil }}
	for _, set := range sets {
		for name, workload := range set {
			if all[name] != nil {
				panic("guest: two workloads are named " + name)
			}
			all[name] = workload
		}
	}
	return all
}

var errUsage = errors.New("hoplog starts this command itself, inside and beside its sandboxes")

// A guest runs one workload for the runner.
type guest struct {
	wire.Setup
	workloads Workloads
	folder    string
	door      net.Listener // on loopback
	// confine is called by the goroutine that starts the workload.
	confine func() error
}

// serve serves the runner whose door is in folder.
func serve(folder string, workloads Workloads) error {
	// Signals reach a workload as orders. One from a shared terminal reaches it directly.
	signal.Notify(make(chan os.Signal, 1), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGQUIT)
	g := &guest{folder: folder, workloads: workloads, confine: func() error { return nil }}
	conn, err := g.dial(context.Background(), "", "")
	if err != nil {
		return err
	}
	control := wire.New(conn.(*net.UnixConn), math.MaxInt64)
	if err := control.Receive(&g.Setup); err != nil {
		return err
	}
	if !g.Contained {
		// A container's end does both of these.
		defer os.RemoveAll(folder)
		defer killDescendants()
	}
	hello, err := g.initialize(control)
	if err == nil {
		err = g.prepare()
	}
	if err != nil {
		hello.Err = err.Error()
	} else {
		hello.Door = g.door.Addr().String()
	}
	if err := control.Send(hello); err != nil {
		return err
	}
	if control.Receive(new(wire.Order)) != nil {
		return nil // closed before it ran
	}

	ended := make(chan int, 1)
	interrupt := g.start(ended)
	disconnected := make(chan struct{})
	go func() {
		defer close(disconnected)
		for {
			var order wire.Order
			if control.Receive(&order) != nil {
				return
			}
			interrupt(order.Signal)
		}
	}()
	select {
	case status := <-ended:
		control.Send(wire.Exit{Status: status})
	case <-disconnected:
		interrupt(syscall.SIGKILL)
	}
	return nil
}

func (g *guest) dial(ctx context.Context, _, _ string) (net.Conn, error) {
	return wire.DialUnix(ctx, filepath.Join(g.folder, wire.DoorFile))
}

func (g *guest) listen(ctx context.Context) (net.Listener, error) {
	return tunnel.Listen(ctx, "http://door"+wire.TunnelPath, tunnel.Options{Dial: g.dial})
}

// start begins the workload, which sends its exit status to ended.
func (g *guest) start(ended chan<- int) (interrupt func(syscall.Signal)) {
	go tunnel.ForwardTo(g.door, func() (net.Conn, error) { return g.dial(context.Background(), "", "") })
	if g.Workload == "" {
		return g.startCommand(ended)
	}
	ctx, cancel := context.WithCancel(context.Background())
	go func() {
		if err := g.runBuiltIn(ctx); err != nil {
			fmt.Fprintln(os.Stderr, err)
			ended <- 1
		} else {
			ended <- 0
		}
	}()
	return func(syscall.Signal) { cancel() }
}

func (g *guest) runBuiltIn(ctx context.Context) (err error) {
	if err := g.confine(); err != nil {
		return err
	}
	env := Env{Name: g.Name, Input: g.Input, DoorURL: os.Getenv(wire.VarDoor)}
	env.Client = &http.Client{Transport: &http.Transport{DialContext: g.dial, MaxIdleConnsPerHost: 128}}
	if g.Serves {
		env.Listener, err = g.listen(ctx)
		if err != nil {
			return err
		}
	}
	return g.workloads[g.Workload](ctx, env)
}
