package sandbox

import (
	"encoding/binary"
	"errors"
	"runtime"

	"golang.org/x/sys/unix"
)

// A tracee is a stopped thread that the calling thread traces. The caller must
// stay on its thread from [seize] to [tracee.release].
type tracee struct {
	pid    int
	status unix.WaitStatus
}

// canTrace reports whether the host lets this process trace another.
func canTrace(pid int) error {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	if err := seize(pid); err != nil {
		return err
	}
	t, alive := awaitStop()
	if !alive {
		return errors.New("it ended")
	}
	t.release()
	return nil
}

// seize has a thread stop in an exec that succeeds, or else before it runs any
// more of its own code. The thread is killed if this process ends meanwhile.
func seize(thread int) error {
	const options = unix.PTRACE_O_TRACEEXEC | unix.PTRACE_O_EXITKILL
	if err := ptrace(unix.PTRACE_SEIZE, thread, options); err != nil {
		return err
	}
	unix.PtraceInterrupt(thread) // this fails only if it has died, which awaitStop will see
	return nil
}

func ptrace(request uintptr, pid int, data uintptr) error {
	if _, _, errno := unix.Syscall6(unix.SYS_PTRACE, request, uintptr(pid), 0, data, 0, 0); errno != 0 {
		return errno
	}
	return nil
}

// awaitStop waits until the seized thread stops or dies.
func awaitStop() (t tracee, alive bool) {
	// A thread takes its process's id in an exec, so the wait names no id. These
	// flags keep it to this thread's tracee, and away from os/exec's children.
	const cloneChildren = -1 << 31 // __WCLONE
	for {
		var err error
		t.pid, err = unix.Wait4(-1, &t.status, cloneChildren|unix.WNOTHREAD, nil)
		if err != unix.EINTR {
			return t, err == nil && t.status.Stopped()
		}
	}
}

// event returns the ptrace event that stopped t, or zero if a signal did.
func (t tracee) event() int { return int(t.status >> 16) }

func (t tracee) execed() bool { return t.event() == unix.PTRACE_EVENT_EXEC }

func (t tracee) kill() { unix.Kill(t.pid, unix.SIGKILL) }

// release lets t go on, with the signal that it was about to get.
func (t tracee) release() {
	var signal unix.Signal
	if t.event() == 0 {
		signal = t.status.StopSignal()
	}
	if ptrace(unix.PTRACE_DETACH, t.pid, uintptr(signal)) != nil {
		awaitStop() // it was killed, and its parent hears of that only after its tracer has
	}
}

// maxDenial is how many bytes of a reason a denied program prints.
const maxDenial = 500

// deny keeps a program that has stopped in its exec from running. The exec can
// no longer fail, so the program's first instructions are replaced, in its own
// memory, with ones that print the reason and exit. Failing that, it is killed.
func (t tracee) deny(reason string) {
	code := denialCode(runtime.GOARCH, "hoplog: "+reason[:min(len(reason), maxDenial)]+"\n")
	var registers unix.PtraceRegs
	// A 32-bit program has fewer registers, and leaves the place of the counter zero.
	if unix.PtraceGetRegs(t.pid, &registers) != nil || registers.PC() == 0 || code == nil {
		t.kill()
		return
	}
	if _, err := unix.PtracePokeText(t.pid, uintptr(registers.PC()), code); err != nil {
		t.kill()
	}
}

// denialCode returns machine code for write(2, message) and
// exit_group(StatusDenied), then a trap, then the message.
func denialCode(architecture, message string) (code []byte) {
	size := uint32(len(message))
	word := binary.LittleEndian.AppendUint32
	switch architecture {
	case "amd64":
		code = word(append(code, 0xb8), 1)              // mov eax, write
		code = word(append(code, 0xbf), 2)              // mov edi, 2
		code = word(append(code, 0x48, 0x8d, 0x35), 21) // lea rsi, message
		code = word(append(code, 0xba), size)           // mov edx, size
		code = append(code, 0x0f, 0x05)                 // syscall
		code = word(append(code, 0xb8), 231)            // mov eax, exit_group
		code = word(append(code, 0xbf), StatusDenied)   // mov edi, status
		code = append(code, 0x0f, 0x05)                 // syscall
		code = append(code, 0x0f, 0x0b)                 // ud2
	case "arm64":
		code = word(code, 0xd2800000|2<<5)            // mov x0, 2
		code = word(code, 0x10000001|8<<5)            // adr x1, message
		code = word(code, 0xd2800002|size<<5)         // mov x2, size
		code = word(code, 0xd2800008|64<<5)           // mov x8, write
		code = word(code, 0xd4000001)                 // svc 0
		code = word(code, 0xd2800000|StatusDenied<<5) // mov x0, status
		code = word(code, 0xd2800008|94<<5)           // mov x8, exit_group
		code = word(code, 0xd4000001)                 // svc 0
		code = word(code, 0xd4200000)                 // brk 0
	default:
		return nil
	}
	return append(code, message...)
}
