package sandbox_test

import (
	"bufio"
	"bytes"
	"context"
	"debug/elf"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"example.com/hoplog/sandbox"
	"example.com/hoplog/sandbox/sandboxtest"
)

// A programLog keeps what a sandbox asks about, and denies rm.
type programLog struct {
	mu   sync.Mutex
	seen []sandbox.Program
}

func (l *programLog) decide(_ context.Context, p sandbox.Program) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.seen = append(l.seen, p)
	if filepath.Base(p.Path) == "rm" || strings.HasSuffix(p.Path, "-denied") {
		return errors.New("denied by the test")
	}
	return nil
}

// of returns the arguments of each start of the named programs.
func (l *programLog) of(names ...string) (lines []string) {
	for _, p := range l.seen {
		if name := filepath.Base(p.Path); slices.Contains(names, name) {
			lines = append(lines, name+" "+strings.Join(p.Args, "|"))
		}
	}
	return lines
}

// watched runs a script in which /helper is this test binary, playing one of helperRoles.
func watched(t *testing.T, script string, mounts ...sandbox.Mount) (string, *programLog) {
	engine, log := sandboxtest.Podman(t), new(programLog)
	spec := shell("exec 2>&1; " + script)
	spec.Exec = log.decide
	spec.Env = []string{"GORACE=atexit_sleep_ms=0"}
	spec.Mounts = append(mounts, sandbox.Mount{Source: engine.SessionDir() + "/hoplog", Target: "/helper"})
	out, _ := finish(t, engine, spec)
	return out, log
}

func TestEachProgramIsSeenAsItIsBeforeItRuns(t *testing.T) {
	t.Parallel()
	out, log := watched(t, `cd /tmp; : >kept; mkdir a; : >b; mv b a/b
		env printf '%s\n' '' "$(printf 'x\377')" >/dev/stdout
		ln -s /bin/rm harmless; ./harmless kept; echo "link $?"
		printf '#!/bin/rm kept\n' >script; chmod +x script; ./script; echo "script $?"
		/helper by-descriptor; echo "descriptor $?"
		./absent 2>/dev/null; ls kept a/b`)
	const denial = "hoplog: denied by the test\n"
	want := "\nx\xff\n" + denial + "link 126\n" + denial + "script 126\n" + denial + "descriptor 126\na/b\nkept\n"
	if out != want {
		t.Errorf("got %q, want %q", out, want)
	}
	wantSeen := []string{"printf printf|%s\\n||x\xff", "rm ./harmless|kept", "rm /bin/rm|kept|./script", "rm ls|kept"}
	if got := log.of("printf", "rm", "absent"); !slices.Equal(got, wantSeen) {
		t.Errorf("saw %q, want %q", got, wantSeen)
	}
	shellPath, _ := filepath.EvalSymlinks("/bin/sh") // on most hosts, /bin itself is a link
	if first, last := log.seen[0], log.seen[len(log.seen)-1]; first.Path != shellPath || last.Dir != "/tmp" {
		t.Errorf("the first is %+v, and the last %+v", first, last)
	}
}

func TestNoRaceChangesAProgramAfterItIsSeen(t *testing.T) { raceTheWatch(t, 10) }

// raceTheWatch compares what ran with what was seen, while an argument and a link keep changing.
func raceTheWatch(t *testing.T, races int) {
	t.Parallel()
	out, log := watched(t, fmt.Sprintf(`cd /tmp; ln -s /bin/true link
		for i in $(seq %d); do printf 'echo /bin/echo|'; /helper flip-argument; done
		/helper flip-link &
		for i in $(seq %[1]d); do ./link && echo true ./link || echo false ./link; done`, races))
	if seen := strings.Join(log.of("echo", "true", "false"), "\n") + "\n"; seen != out || len(out) < 20*races {
		t.Errorf("what ran was\n%s\nand what was seen was\n%s", out, seen)
	}
}

func TestNoCallGetsRoundTheWatch(t *testing.T) {
	t.Parallel()
	out, _ := watched(t, `sleep 1000 & /helper tamper $!; /helper in-a-namespace; /helper second-filter`)
	want := "ptrace: operation not permitted\nwrite: operation not permitted\nmemory: permission denied\n" +
		strings.Repeat("mount: operation not permitted\n", 6) +
		"listener: operation not permitted\nexec: function not implemented\nhoplog: denied by the test\n"
	if out != want {
		t.Errorf("got\n%s\nwant\n%s", out, want)
	}
}

func TestNoOtherArchitectureGetsRoundTheWatch(t *testing.T) {
	if runtime.GOARCH != "amd64" {
		t.Skip("the test's programs are x86 machine code")
	}
	t.Parallel()
	// It calls execve("/bin/true") in the 32-bit way, then exits with the error's number.
	const path = programAddress + 120 + 29
	compatible := slices.Concat(
		binary.LittleEndian.AppendUint32([]byte{0xbb}, path),          // mov ebx, path
		[]byte{0x31, 0xc9, 0x31, 0xd2, 0xb8, 11, 0, 0, 0, 0xcd, 0x80}, // execve, by int 0x80
		[]byte{0xf7, 0xd8, 0x89, 0xc7, 0xb8, 60, 0, 0, 0, 0x0f, 0x05}, // exit(-eax)
		[]byte("\x0f\x0b/bin/true\x00"))
	dir := t.TempDir()
	check(t, errors.Join(
		os.WriteFile(dir+"/int80", program64(compatible), 0o755),
		os.WriteFile(dir+"/i386-denied", program32([]byte{0xeb, 0xfe}), 0o755), // it would loop for ever
		os.Chmod(dir, 0o755), os.Chmod(dir+"/int80", 0o755), os.Chmod(dir+"/i386-denied", 0o755)))
	out, log := watched(t, `exec 2>/dev/null; /x86/int80; echo $?; /x86/i386-denied; echo $?`,
		sandbox.Mount{Source: dir, Target: "/x86"})
	if want := fmt.Sprintf("%d\n137\n", unix.ENOSYS); out != want || len(log.of("int80", "i386-denied")) != 2 {
		t.Errorf("got %q, want %q; saw %v", out, want, log.seen)
	}
}

const programAddress = 0x400000

func program64(code []byte) []byte {
	size := uint64(120 + len(code))
	return encode(elf.Header64{Ident: identity(elf.ELFCLASS64), Type: 2, Machine: uint16(elf.EM_X86_64), Version: 1,
		Entry: programAddress + 120, Phoff: 64, Phentsize: 56, Phnum: 1},
		elf.Prog64{Type: 1, Flags: 5, Vaddr: programAddress, Filesz: size, Memsz: size}, code)
}

func program32(code []byte) []byte {
	size := uint32(84 + len(code))
	return encode(elf.Header32{Ident: identity(elf.ELFCLASS32), Type: 2, Machine: uint16(elf.EM_386), Version: 1,
		Entry: programAddress + 84, Phoff: 52, Phentsize: 32, Phnum: 1},
		elf.Prog32{Type: 1, Flags: 5, Vaddr: programAddress, Filesz: size, Memsz: size}, code)
}

func identity(class elf.Class) [16]byte { return [16]byte{0x7f, 'E', 'L', 'F', byte(class), 1, 1} }

func encode(parts ...any) (file []byte) {
	for _, part := range parts {
		file, _ = binary.Append(file, binary.LittleEndian, part)
	}
	return file
}

func TestAHeldProgramWaitsAloneAndIsWithdrawnWhenKilled(t *testing.T) {
	t.Parallel()
	held, withdrawn := make(chan struct{}), make(chan struct{})
	stdin, typed := io.Pipe()
	printed, stdout := io.Pipe()
	spec := shell(`exec 2>/dev/null; /bin/echo killed & read go; /bin/echo beside; kill -9 $!; wait $!
		echo $?; /bin/echo closed`)
	spec.Stdin, spec.Stdout = stdin, stdout
	spec.Exec = func(ctx context.Context, p sandbox.Program) error {
		if p.Args[1] != "killed" && p.Args[1] != "closed" {
			return nil
		}
		held <- struct{}{}
		<-ctx.Done()
		withdrawn <- struct{}{}
		return ctx.Err()
	}
	s := launch(t, sandboxtest.Podman(t), spec)
	lines := bufio.NewReader(printed)
	expect := func(want string) {
		if got, _ := lines.ReadString('\n'); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
	<-held
	io.WriteString(typed, "\n")
	expect("beside\n")
	<-withdrawn
	expect("137\n")

	<-held
	go func() { <-withdrawn }()
	go func() { s.Close(); stdout.Close() }()
	if rest, _ := io.ReadAll(lines); bytes.Contains(rest, []byte("closed")) {
		t.Error("a held program ran when its sandbox closed")
	}
}

func TestAHostThatCannotWatchSaysSo(t *testing.T) {
	bothEngines(t, func(t *testing.T, engine *sandbox.Engine) {
		if engine.Isolated() {
			engine.ForbidTracing()
		}
		spec := shell("/bin/true")
		spec.Exec = func(context.Context, sandbox.Program) error { return errors.New("denied") }
		s := launch(t, engine, spec)
		if err := s.Wait(patient(t)); err != nil || s.Unwatched() == "" {
			t.Errorf("got %v, and the reason %q", err, s.Unwatched())
		}
	})
}

// helperRoles run inside a sandbox, each as a process of its own.
var helperRoles = map[string]func(){
	"by-descriptor": func() {
		fd, _ := unix.Open("/bin/rm", unix.O_PATH, 0)
		empty := new(byte)
		argv := cStrings("ls", "kept")
		unix.Syscall6(unix.SYS_EXECVEAT, uintptr(fd), uintptr(unsafe.Pointer(empty)),
			uintptr(unsafe.Pointer(&argv[0])), 0, unix.AT_EMPTY_PATH, 0)
	},
	"flip-argument": flipArgument,
	"flip-link": func() {
		for {
			for _, target := range []string{"/bin/false", "/bin/true"} {
				os.Symlink(target, "next")
				os.Rename("next", "link")
			}
		}
	},
	"tamper": func() {
		var pid int
		fmt.Sscan(os.Args[2], &pid)
		fmt.Println("ptrace:", unix.PtraceCont(pid, 0))
		local := []unix.Iovec{{Base: new(byte), Len: 1}}
		_, err := unix.ProcessVMWritev(pid, local, []unix.RemoteIovec{{Len: 1}}, 0)
		fmt.Println("write:", err)
		_, err = unix.Open(fmt.Sprintf("/proc/%d/mem", pid), unix.O_RDWR, 0)
		fmt.Println("memory:", err)
	},
	"in-a-namespace": func() {
		cmd := exec.Command("/helper", "mount")
		cmd.Stdout = os.Stdout
		cmd.SysProcAttr = &syscall.SysProcAttr{
			Cloneflags: unix.CLONE_NEWUSER | unix.CLONE_NEWNS, AmbientCaps: []uintptr{unix.CAP_SYS_ADMIN},
		}
		if err := cmd.Run(); err != nil {
			fmt.Println(err)
		}
	},
	// With the right to mount and no filter, each call would fail on its null pointer instead.
	"mount": func() {
		for _, call := range []uintptr{unix.SYS_MOUNT, unix.SYS_UMOUNT2, unix.SYS_PIVOT_ROOT,
			unix.SYS_MOVE_MOUNT, unix.SYS_OPEN_TREE, unix.SYS_FSOPEN} {
			_, _, errno := unix.Syscall6(call, 0, 0, 0, 0, 0, 0)
			fmt.Println("mount:", errno)
		}
	},
	"second-filter": func() {
		rm := func() error { return unix.Exec("/bin/rm", []string{"rm"}, nil) }
		runtime.LockOSThread()
		fmt.Println("listener:", addFilter(unix.SECCOMP_RET_ALLOW, unix.SECCOMP_FILTER_FLAG_NEW_LISTENER))
		done := make(chan error)
		go func() {
			runtime.LockOSThread()
			addFilter(unix.SECCOMP_RET_USER_NOTIF, 0)
			done <- rm()
		}()
		fmt.Println("exec:", <-done)
		addFilter(unix.SECCOMP_RET_ALLOW, 0)
		rm()
	},
}

// flipArgument starts echo while another thread keeps changing the argument.
//
//go:norace
func flipArgument() {
	argv := cStrings("/bin/echo", "A")
	go flip(argv[1])
	time.Sleep(time.Millisecond)
	unix.Syscall(unix.SYS_EXECVE, uintptr(unsafe.Pointer(argv[0])), uintptr(unsafe.Pointer(&argv[0])), 0)
}

//go:norace
func flip(letter *byte) {
	for {
		*letter ^= 'A' ^ 'B'
		unix.Getpid() // so that the store is not optimised away
	}
}

func cStrings(words ...string) []*byte {
	pointers, _ := syscall.SlicePtrFromStrings(words)
	return pointers
}

// addFilter gives this thread a seccomp filter that answers execve so.
func addFilter(answer uint32, flags uintptr) error {
	filter := []unix.SockFilter{
		{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS},
		{Code: unix.BPF_JMP | unix.BPF_JEQ, K: unix.SYS_EXECVE, Jf: 1},
		{Code: unix.BPF_RET, K: answer},
		{Code: unix.BPF_RET, K: unix.SECCOMP_RET_ALLOW},
	}
	program := unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
	_, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, flags, uintptr(unsafe.Pointer(&program)))
	return errno
}
