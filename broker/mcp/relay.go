// Package mcp stands between a Model Context Protocol client and its server.
// Get the server's side from [Start] or [Dial], then call [Relay].
//
// Every message from the client, and every request that the server makes of
// it, is decided before it is passed on. Messages keep their order, except that
// one which waits for approval holds no other back.
package mcp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"example.com/hoplog/broker/gate"
	"example.com/hoplog/broker/internal/rpc"
	"example.com/hoplog/broker/secrets"
	"example.com/hoplog/verifier/rules/policy"
)

const (
	// MaxMessage bounds a line from either side.
	MaxMessage = policy.MaxBody
	// MaxPending bounds the requests of one side that await a response.
	MaxPending = 1024

	// Once the client has gone, the server has this long to answer what it
	// owes, and then this long to end by itself.
	lastAnswers = time.Minute
	lastWords   = time.Second
	// Once the server has stopped, the client has this long to read what is left.
	lastReads = 3 * time.Second
)

// The methods that a relay acts on.
const (
	methodInitialize  = "initialize"
	methodInitialized = "notifications/initialized"
	methodCancelled   = "notifications/cancelled"
	methodListen      = "subscriptions/listen"
)

// A Server is the far side of a relay. It reads and writes a message a line.
type Server interface {
	io.ReadWriter
	// CloseWrite says that no more messages will come.
	CloseWrite() error
	// Stop ends the server, and with it any Read or Write in progress.
	Stop()
}

// Config describes a relay.
type Config struct {
	Gate *gate.Gate
	// The client's side.
	In  io.Reader
	Out io.Writer
	// The server's side. URL is set if that is remote, and must be among the gate's upstreams.
	Server Server
	URL    string
	// Stray takes lines that the server prints which are no messages.
	Stray io.Writer
	// Keys are credentials that the client must not learn from the server. What the client sends is never changed.
	Keys secrets.Keys

	progressInterval time.Duration // replaces the default, in tests
}

type relay struct {
	Config
	client, server *side
	ctx            context.Context // ends when no more may be sent
	fail           context.CancelCauseFunc
	work           sync.WaitGroup

	// reading is held while a line from the client is handled. A read of the
	// client cannot be interrupted, so Relay takes this in place of waiting for it.
	reading sync.Mutex
}

// Relay passes messages until either side closes or ctx ends, and stops the
// server. Those are all orderly ends, for which it returns nil.
func Relay(ctx context.Context, c Config) error {
	broken, fail := context.WithCancelCause(context.Background())
	defer fail(nil)
	sending, stopSending := context.WithCancel(ctx)
	defer stopSending()
	c.progressInterval = cmp.Or(c.progressInterval, progressInterval)
	giveUp := make(chan struct{})
	r := &relay{
		Config: c, ctx: sending, fail: fail,
		client: newSide("agent", c.Out, giveUp), server: newSide("server", c.Server, giveUp),
	}
	clientGone, serverGone := make(chan struct{}), make(chan struct{})
	go func() { defer close(clientGone); r.readClient() }()
	go func() { defer close(serverGone); r.readServer() }()

	wait := func(event <-chan struct{}, limit <-chan time.Time) {
		select {
		case <-event:
		case <-limit:
		case <-serverGone:
		case <-ctx.Done():
		case <-broken.Done():
		case <-c.Gate.Done():
		}
	}
	wait(clientGone, nil)
	stopSending() // withdraws what waits for approval
	wait(r.client.settled(), time.After(lastAnswers))
	c.Server.CloseWrite()
	wait(nil, time.After(lastWords))
	c.Server.Stop()
	defer time.AfterFunc(lastReads, func() { close(giveUp) }).Stop()
	<-serverGone
	r.reading.Lock()
	defer r.reading.Unlock()
	r.work.Wait()

	for _, s := range []*side{r.client, r.server} {
		for _, call := range s.takeAll() {
			const reason = "the connection ended before a response came"
			r.check(call.pass.Fail(errors.New(reason)))
			call.respond(rpc.Error(call.request.ID, rpc.CodeInternal, "hoplog: "+reason))
		}
	}
	return context.Cause(broken)
}

// check ends the relay if something could not be recorded, and reports whether all is well.
func (r *relay) check(err error) bool {
	if err != nil {
		r.fail(err)
	}
	return err == nil
}

var errTooLong = fmt.Errorf("an MCP message is over the limit of %d MiB", MaxMessage>>20)

func (r *relay) readClient() {
	for line, err := range lines(r.In) {
		r.reading.Lock()
		if r.ctx.Err() != nil {
			r.reading.Unlock()
			return
		}
		if err != nil {
			r.refuse(r.client, r.client.write, nil, rpc.CodeInvalid, err.Error())
		} else if messages, batch, err := rpc.Split(line); err != nil {
			r.refuse(r.client, r.client.write, nil, rpc.CodeParse, "a line is no JSON-RPC message")
		} else {
			r.dispatch(r.client, r.server, messages, batch)
		}
		r.reading.Unlock()
	}
}

func (r *relay) readServer() {
	for line, err := range lines(r.Keys.Reader(r.Server)) {
		if err != nil {
			// There is no telling which call has lost its response.
			r.fail(fmt.Errorf("from the server: %w", err))
			return
		}
		if messages, batch, err := rpc.Split(line); err == nil && messages[0].Version != "" {
			r.dispatch(r.server, r.client, messages, batch)
		} else {
			fmt.Fprintf(r.Stray, "%s\n", line)
		}
	}
}

// refuse records and answers a message that cannot be put to the gate.
func (r *relay) refuse(from *side, respond func([]byte), id jsontext.Value, code int, reason string) {
	r.check(r.Gate.Refuse(from.party, reason))
	respond(rpc.Error(id, code, "hoplog refused this: "+reason))
}
