//go:build !unix

package journal

import (
	"fmt"
	"os"
	"path/filepath"
)

// fileIdentity tells a copy in another folder or on another machine, but not a backup restored in place.
func fileIdentity(path string) (string, error) {
	host, err := os.Hostname()
	if err != nil {
		return "", err
	}
	path, err = filepath.Abs(path)
	return fmt.Sprintln(host, path), err
}
