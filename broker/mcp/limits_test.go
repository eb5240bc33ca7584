package mcp

import (
	"io"
	"testing"
)

func TestRequestsThatAwaitAResponseAreBounded(t *testing.T) {
	r := newRig(t, nil)
	// As it ends, the relay answers each open call, which is more than a pipe holds.
	defer func() { go io.Copy(io.Discard, r.client.in) }()
	for id := range 1024 {
		r.client.say(callOf(id, "echo", ""))
		r.server.hears(callOf(id, "echo", ""))
	}
	// The denied call behind it is answered whether or not the limit holds.
	r.client.say(callOf(1024, "echo", "one too many"))
	r.client.say(callOf(1025, "erase", ""))
	r.client.hears(`"id":1024,"error"`, "1024 requests await a response, which is the limit")
	r.client.hears(`"id":1025,"error"`)

	r.server.say(resultOf(0, "done"))
	r.client.hears(resultOf(0, "done"))
	r.client.say(callOf(1026, "echo", "has room"))
	r.server.hears("has room")
}
