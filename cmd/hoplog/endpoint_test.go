package main

import (
	"github.com/rogpeppe/go-internal/testscript"

	"example.com/hoplog/runner/hosted"
	"example.com/hoplog/runner/runnertest"
)

// serveTinyFish starts the stand-in on loopback, and points the script's commands at it.
func serveTinyFish(ts *testscript.TestScript, _ bool, _ []string) {
	fake := runnertest.StartTinyFish()
	ts.Defer(fake.Close)
	ts.Setenv(hosted.FakeVariable, fake.URL)
	ts.Setenv(hosted.KeyVariable, runnertest.TinyFishKey)
}
