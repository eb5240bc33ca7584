package demo

import "syscall"

// ownLife keeps Ctrl-C from a server, which must still log the interrupted
// run's ending, and has the kernel end it if the demo is killed.
func ownLife() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
}

func makeFIFO(path string) error { return syscall.Mkfifo(path, 0o644) }
