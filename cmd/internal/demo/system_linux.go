package demo

import "syscall"

// serverAttributes keeps Ctrl-C from a server, which must still log the interrupted
// run's ending, and has the kernel end it if the demo is killed.
func serverAttributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
}
