//go:build !linux

package demo

import (
	"errors"
	"syscall"
)

func ownLife() *syscall.SysProcAttr { return nil }

func makeFIFO(string) error { return errors.ErrUnsupported }
