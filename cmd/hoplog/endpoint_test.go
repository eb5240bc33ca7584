package main

import (
	"github.com/rogpeppe/go-internal/testscript"

	"example.com/hoplog/runner/hosted"
	"example.com/hoplog/runner/hosted/hostedtest"
)

func init() {
	// tinyfish starts the stand-in on loopback, and points the script's commands at it.
	scriptCommands["tinyfish"] = func(ts *testscript.TestScript, _ bool, _ []string) {
		fake := hostedtest.Start()
		ts.Defer(fake.Close)
		ts.Setenv(hosted.FakeVariable, fake.URL)
		ts.Setenv(hosted.KeyVariable, hostedtest.Key)
	}
}
