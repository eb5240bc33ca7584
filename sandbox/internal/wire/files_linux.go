package wire

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// SendFiles passes open descriptors to the other end.
func (c *Conn) SendFiles(fds ...int) error {
	_, _, err := c.WriteMsgUnix([]byte{0}, unix.UnixRights(fds...), nil)
	return err
}

// ReceiveFiles takes n descriptors, or one more. It must come before the first
// Receive, which reads ahead. Closing one of the files interrupts a read of it.
func (c *Conn) ReceiveFiles(n int) ([]*os.File, error) {
	control := make([]byte, unix.CmsgSpace(4*(n+1)))
	_, size, _, _, err := c.ReadMsgUnix(make([]byte, 1), control)
	if err != nil {
		return nil, err
	}
	messages, err := unix.ParseSocketControlMessage(control[:size])
	if err != nil || len(messages) != 1 {
		return nil, errors.New("the guest did not hand over its streams")
	}
	fds, err := unix.ParseUnixRights(&messages[0])
	var files []*os.File
	for _, fd := range fds {
		err = errors.Join(err, unix.SetNonblock(fd, true))
		files = append(files, os.NewFile(uintptr(fd), "sandbox stream"))
	}
	if err != nil || len(files) < n || len(files) > n+1 {
		for _, f := range files {
			f.Close()
		}
		return nil, errors.Join(errors.New("the guest handed over the wrong streams"), err)
	}
	return files, nil
}
