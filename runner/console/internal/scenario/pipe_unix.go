//go:build unix

package scenario

import "syscall"

func makePipe(name string) error { return syscall.Mkfifo(name, 0o644) }
