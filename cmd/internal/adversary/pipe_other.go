//go:build !unix

package adversary

import "errors"

func makePipe(string) error { return errors.ErrUnsupported }
