package cli

import (
	"fmt"
	"runtime"
	"runtime/debug"

	"example.com/hoplog/verifier/bundle"
)

// release is set by "make dist".
var release string

// Version describes this build in one line.
func Version() string {
	name := release
	if info, ok := debug.ReadBuildInfo(); ok && name == "" {
		name = info.Main.Version
	}
	return fmt.Sprintf("%s (format %d, %s, %s/%s)",
		name, bundle.Format, runtime.Version(), runtime.GOOS, runtime.GOARCH)
}
