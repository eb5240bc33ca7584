//go:build !unix

package storage

import (
	"context"
	"errors"

	"github.com/transparency-dev/tessera"
)

func newDriver(context.Context, string) (tessera.Driver, error) {
	return nil, errors.New("a log in a folder can be written only on Linux or macOS: use --log URL, or WSL")
}

// syncDir has nothing to do where no entry is ever appended.
func syncDir(string) error { return nil }

func lockHolder(string) int { return 0 }
