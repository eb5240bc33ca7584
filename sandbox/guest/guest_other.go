//go:build !linux

package guest

import (
	"os/exec"
	"syscall"

	"example.com/hoplog/sandbox/internal/wire"
)

// Here a guest is always a plain process: there is nothing to measure, and it
// cannot find the processes that its workload leaves behind.

func hostRole([]string) error                            { return errUsage }
func (*guest) initialize(*wire.Conn) (wire.Hello, error) { return wire.Hello{}, nil }
func childAttributes(*wire.Setup) *syscall.SysProcAttr   { return nil }
func killDescendants()                                   {}

func await(cmd *exec.Cmd) int {
	cmd.Wait()
	if cmd.ProcessState == nil {
		return 125
	}
	return shellStatus(cmd.ProcessState.Sys().(syscall.WaitStatus))
}
