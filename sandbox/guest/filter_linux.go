package guest

import (
	"errors"
	"fmt"
	"runtime"
	"unsafe"

	"golang.org/x/sys/unix"
)

// architectures holds the kernel's names for those on which programs are watched.
var architectures = map[string]uint32{"amd64": unix.AUDIT_ARCH_X86_64, "arm64": unix.AUDIT_ARCH_AARCH64}

// forbiddenCalls would let a workload falsify what the runner sees of a program.
var forbiddenCalls = []uint32{
	// These rewrite the arguments of another process.
	unix.SYS_PTRACE, unix.SYS_PROCESS_VM_WRITEV,
	// In a user namespace, these put one program at the path of another.
	unix.SYS_MOUNT, unix.SYS_UMOUNT2, unix.SYS_PIVOT_ROOT, unix.SYS_MOVE_MOUNT,
	unix.SYS_OPEN_TREE, unix.SYS_OPEN_TREE_ATTR, unix.SYS_FSOPEN,
}

// execFilter returns a seccomp program that passes each exec to a listener.
func execFilter(architecture uint32) []unix.SockFilter {
	const (
		// Offsets in struct seccomp_data. Both architectures are little-endian.
		callOffset, architectureOffset, secondArgumentOffset = 0, 4, 24

		x32Call     = 0x4000_0000
		unsupported = unix.SECCOMP_RET_ERRNO | uint32(unix.ENOSYS)
		forbidden   = unix.SECCOMP_RET_ERRNO | uint32(unix.EPERM)
	)
	var program []unix.SockFilter
	load := func(offset uint32) {
		program = append(program, unix.SockFilter{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, K: offset})
	}
	answer := func(action uint32) {
		program = append(program, unix.SockFilter{Code: unix.BPF_RET, K: action})
	}
	answerIf := func(test uint16, value, action uint32) {
		program = append(program, unix.SockFilter{Code: unix.BPF_JMP | test, K: value, Jf: 1})
		answer(action)
	}
	answerUnless := func(value, action uint32) {
		program = append(program, unix.SockFilter{Code: unix.BPF_JMP | unix.BPF_JEQ, K: value, Jt: 1})
		answer(action)
	}

	// Another architecture numbers its calls differently, so its exec would pass unseen.
	load(architectureOffset)
	answerUnless(architecture, unsupported)
	load(callOffset)
	answerIf(unix.BPF_JSET, x32Call, unsupported)

	answerIf(unix.BPF_JEQ, unix.SYS_EXECVE, unix.SECCOMP_RET_USER_NOTIF)
	answerIf(unix.BPF_JEQ, unix.SYS_EXECVEAT, unix.SECCOMP_RET_USER_NOTIF)
	for _, call := range forbiddenCalls {
		answerIf(unix.BPF_JEQ, call, forbidden)
	}

	// Once the runner's listener has closed, a listener of the workload's would take its place.
	answerUnless(unix.SYS_SECCOMP, unix.SECCOMP_RET_ALLOW)
	load(secondArgumentOffset)
	answerIf(unix.BPF_JSET, unix.SECCOMP_FILTER_FLAG_NEW_LISTENER, forbidden)
	answer(unix.SECCOMP_RET_ALLOW)
	return program
}

// listenForExecs puts this process and its descendants under [execFilter], and
// returns the listener. From then on, an exec waits for whoever holds that.
func listenForExecs() (listener int, err error) {
	architecture, known := architectures[runtime.GOARCH]
	if !known {
		return 0, fmt.Errorf("hoplog cannot watch programs on %s", runtime.GOARCH)
	}
	filter := execFilter(architecture)
	program := unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
	// With WAIT_KILLABLE_RECV, the runner can ask a waiting thread to stop without ending its wait.
	const flags = unix.SECCOMP_FILTER_FLAG_NEW_LISTENER | unix.SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV |
		unix.SECCOMP_FILTER_FLAG_TSYNC | unix.SECCOMP_FILTER_FLAG_TSYNC_ESRCH
	fd, _, errno := unix.Syscall(unix.SYS_SECCOMP,
		unix.SECCOMP_SET_MODE_FILTER, flags, uintptr(unsafe.Pointer(&program)))
	if errno != 0 {
		return 0, fmt.Errorf("the kernel refused the filter, which needs Linux 5.19 (%w)", errno)
	}
	return int(fd), nil
}

// limitWrites returns a function that keeps the calling goroutine, and the
// programs that it starts, from writing to files outside these folders. That
// closes /proc/PID/mem, through which one process could rewrite the arguments
// of another after the runner has read them.
func limitWrites(folders []string) (apply func() error, err error) {
	// Unless REFER is handled and granted, Landlock lets no file move between folders.
	const access = unix.LANDLOCK_ACCESS_FS_WRITE_FILE | unix.LANDLOCK_ACCESS_FS_REFER
	handled := unix.LandlockRulesetAttr{Handled_access_fs: access}
	ruleset, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET,
		uintptr(unsafe.Pointer(&handled)), unsafe.Sizeof(handled), 0)
	if errno != 0 {
		return nil, errno
	}
	for _, folder := range folders {
		if err := grant(ruleset, folder, access); err != nil {
			return nil, errors.Join(err, unix.Close(int(ruleset)))
		}
	}
	return func() error {
		runtime.LockOSThread() // the limit belongs to the thread, for good
		if _, _, errno := unix.Syscall(unix.SYS_LANDLOCK_RESTRICT_SELF, ruleset, 0, 0); errno != 0 {
			return fmt.Errorf("limiting writes with Landlock: %w", errno)
		}
		return nil
	}, nil
}

func grant(ruleset uintptr, folder string, access uint64) error {
	fd, err := unix.Open(folder, unix.O_PATH|unix.O_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	rule := unix.LandlockPathBeneathAttr{Allowed_access: access, Parent_fd: int32(fd)}
	_, _, errno := unix.Syscall6(unix.SYS_LANDLOCK_ADD_RULE,
		ruleset, unix.LANDLOCK_RULE_PATH_BENEATH, uintptr(unsafe.Pointer(&rule)), 0, 0, 0)
	if errno != 0 {
		return errno
	}
	return nil
}
