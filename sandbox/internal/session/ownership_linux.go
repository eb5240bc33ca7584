package session

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"syscall"

	"example.com/hoplog/sandbox/internal/podman"
	"example.com/hoplog/sandbox/internal/self"
	"example.com/hoplog/sandbox/internal/wire"
)

// Sandboxes get user ids from a range of uidCount. In a rootless user's
// namespace it lies within the usual 65,536 subordinate ids. Root has no such
// namespace, and takes a range that systemd's conventions leave unassigned.
const (
	rootlessUIDs = 20000
	rootUIDs     = 0x7000_0000
	uidCount     = 40000
)

// SubordinateIDs is how many subordinate ids a rootless user needs.
const SubordinateIDs = rootlessUIDs + uidCount

// ReserveUID returns a user id that no other sandbox of this user has, until
// release is called or the process ends.
func ReserveUID() (uid int, release func(), err error) {
	first := rootUIDs
	if podman.Rootless() {
		first = rootlessUIDs
	}
	for range 100 {
		uid = first + rand.N(uidCount)
		// An abstract socket's name is a lock that leaves no file behind.
		var held net.Listener
		held, err = net.Listen("unix", fmt.Sprintf("@hoplog/%d/uid/%d", os.Geteuid(), uid))
		if err == nil {
			return uid, func() { held.Close() }, nil
		}
	}
	return 0, nil, fmt.Errorf("reserving a user id: %w", err)
}

// receiptFile, in a container's folder, says what was lent to it.
const (
	receiptFile   = "receipt"
	receiptFormat = "%d %d %d %q\n" // borrower, owner, group, folder
)

// Lend makes uid the owner of the folder work, until [Release] of the
// container's folder dir.
func Lend(dir, work string, uid int) error {
	receipt := filepath.Join(dir, receiptFile)
	if !podman.Rootless() {
		return LendAsRoot(receipt, work, uid)
	}
	info, err := os.Stat(work)
	if err != nil {
		return err
	}
	if int(info.Sys().(*syscall.Stat_t).Uid) != os.Geteuid() {
		return fmt.Errorf("%s is not yours, or another sandbox is using it. If a power cut left it so, run: "+
			"podman unshare chown -R 0:0 FOLDER", work)
	}
	return unshared(dir, wire.RoleLend, receipt, work, strconv.Itoa(uid))
}

// Release gives back what was lent to the container whose folder is dir, and
// removes that folder. The container must be gone.
func Release(dir string) error {
	receipt := filepath.Join(dir, receiptFile)
	if _, err := os.Stat(receipt); err == nil {
		if podman.Rootless() {
			err = unshared(dir, wire.RoleReturn, receipt)
		} else {
			err = ReturnAsRoot(receipt)
		}
		if err != nil {
			return fmt.Errorf("giving back the work folder: %w", err)
		}
	}
	return os.RemoveAll(dir)
}

// unshared runs this binary as root of the user's namespace, where it may
// move files between the user and the user's subordinate ids.
func unshared(dir string, args ...string) error {
	binary := filepath.Join(filepath.Dir(dir), self.Name)
	return podman.Run(context.Background(), append([]string{"unshare", binary, wire.Command}, args...)...)
}

// LendAsRoot is the part of [Lend] that needs the right to change owners.
func LendAsRoot(receipt, work string, uid int) error {
	held, err := lock(work)
	if err != nil {
		return fmt.Errorf("another sandbox is taking the work folder: %w", err)
	}
	defer held.Close()
	var top syscall.Stat_t
	if err := syscall.Fstat(int(held.Fd()), &top); err != nil {
		return err
	}
	if rootUIDs <= top.Uid && top.Uid < rootUIDs+uidCount {
		return fmt.Errorf("another sandbox is using %s. If a power cut left it so, chown it back", work)
	}
	if err := os.WriteFile(receipt, fmt.Appendf(nil, receiptFormat, uid, top.Uid, top.Gid, work), 0o600); err != nil {
		return err
	}
	if err := held.Chown(uid, -1); err != nil {
		return fmt.Errorf("%w: the work folder's group must be your primary group", err)
	}
	return walk(work, func(dir *os.Root, name string, mode fs.FileMode, stat *syscall.Stat_t) error {
		// These stay the owner's. A file with a second link also lives outside the
		// folder, and a change of owner would clear a set-id bit for good.
		if stat.Uid != top.Uid || !mode.IsDir() && (stat.Nlink > 1 || mode&(fs.ModeSetuid|fs.ModeSetgid) != 0) ||
			mode&(fs.ModeSocket|fs.ModeNamedPipe|fs.ModeDevice) != 0 {
			return nil
		}
		if err := dir.Lchown(name, uid, -1); !errors.Is(err, fs.ErrPermission) { // its group is not ours to touch
			return err
		}
		return nil
	})
}

// ReturnAsRoot is the part of [Release] that needs the right to change owners.
// The kernel clears set-id bits as it does so.
func ReturnAsRoot(receipt string) error {
	text, err := os.ReadFile(receipt)
	if err != nil {
		return err
	}
	var uid, owner, group uint32
	var work string
	if _, err := fmt.Sscanf(string(text), receiptFormat, &uid, &owner, &group, &work); err != nil {
		return nil // cut short, so nothing was lent yet
	}
	err = walk(work, func(dir *os.Root, name string, mode fs.FileMode, stat *syscall.Stat_t) error {
		if stat.Uid != uid {
			return nil
		}
		// What the owner could not read back would hide from the record.
		need := fs.FileMode(0o400)
		if mode.IsDir() {
			need = 0o500
		}
		if (mode.IsDir() || mode.IsRegular()) && mode&need != need {
			if err := dir.Chmod(name, mode.Perm()|need); err != nil {
				return err
			}
		}
		if stat.Gid == uid {
			return dir.Lchown(name, int(owner), int(group))
		}
		return dir.Lchown(name, int(owner), -1)
	})
	if _, gone := os.Lstat(work); errors.Is(gone, fs.ErrNotExist) {
		return nil
	}
	return err
}

type visitor func(dir *os.Root, name string, mode fs.FileMode, stat *syscall.Stat_t) error

// walk visits everything in a folder and then the folder, following no link.
// It goes on past errors and returns the first. It steps from one open folder
// to the next, so no path is too long for it.
func walk(top string, visit visitor) error {
	root, err := os.OpenRoot(top)
	if err != nil {
		return err
	}
	defer root.Close()
	return walkEntry(root, ".", visit)
}

func walkEntry(parent *os.Root, name string, visit visitor) error {
	info, err := parent.Lstat(name)
	if err != nil {
		return err
	}
	if info.IsDir() {
		err = walkChildren(parent, name, visit)
	}
	return cmp.Or(err, visit(parent, name, info.Mode(), info.Sys().(*syscall.Stat_t)))
}

func walkChildren(parent *os.Root, name string, visit visitor) error {
	dir, err := parent.OpenRoot(name)
	if errors.Is(err, fs.ErrPermission) {
		return nil // somebody else's, which the sandbox cannot enter either
	}
	if err != nil {
		return err
	}
	defer dir.Close()
	entries, err := fs.ReadDir(dir.FS(), ".")
	for _, entry := range entries {
		err = cmp.Or(err, walkEntry(dir, entry.Name(), visit))
	}
	return err
}
