package guest

import (
	"encoding/binary"
	"testing"

	"golang.org/x/net/bpf"
	"golang.org/x/sys/unix"
)

// Few kernels are built with x32, so the filter is run in an emulator.
func TestTheFilterRefusesX32Calls(t *testing.T) {
	var program []bpf.Instruction
	for _, f := range execFilter(unix.AUDIT_ARCH_X86_64) {
		program = append(program, bpf.RawInstruction{Op: f.Code, Jt: f.Jt, Jf: f.Jf, K: f.K}.Disassemble())
	}
	machine, err := bpf.NewVM(program)
	if err != nil {
		t.Fatal(err)
	}
	const x32Execve = 0x4000_0000 + 520
	for call, want := range map[uint32]int{
		unix.SYS_READ:   unix.SECCOMP_RET_ALLOW,
		unix.SYS_EXECVE: unix.SECCOMP_RET_USER_NOTIF,
		x32Execve:       unix.SECCOMP_RET_ERRNO | int(unix.ENOSYS),
	} {
		data, _ := binary.Append(nil, binary.BigEndian, [16]uint32{call, unix.AUDIT_ARCH_X86_64})
		if got, err := machine.Run(data); got != want || err != nil {
			t.Errorf("call %#x: got %#x and %v, want %#x", call, got, err, want)
		}
	}
}
