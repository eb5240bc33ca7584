package mcp

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"sync"
	"syscall"
	"time"
)

// A Process is a server that speaks on its standard input and output.
type Process struct {
	cmd     *exec.Cmd
	in      io.WriteCloser
	out     *os.File
	ended   chan struct{}
	stop    sync.Once
	stopped bool
}

// Start starts a server on this host, with this process's environment.
func Start(command []string, stderr io.Writer) (*Process, error) {
	cmd := exec.Command(command[0], command[1:]...)
	// exec's own pipe would be closed at the exit, with the last responses unread.
	out, theirs, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer theirs.Close()
	cmd.Stdout, cmd.Stderr, cmd.WaitDelay = theirs, stderr, lastWords
	in, err := cmd.StdinPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		out.Close()
		return nil, fmt.Errorf("cannot start the MCP server: %w", err)
	}
	p := &Process{cmd: cmd, in: in, out: out, ended: make(chan struct{})}
	go func() {
		cmd.Wait()
		close(p.ended)
	}()
	return p, nil
}

func (p *Process) Read(b []byte) (int, error)  { return p.out.Read(b) }
func (p *Process) Write(b []byte) (int, error) { return p.in.Write(b) }
func (p *Process) CloseWrite() error           { return p.in.Close() }

// Stop asks the server to end, and kills it if it does not.
func (p *Process) Stop() {
	p.stop.Do(func() {
		p.in.Close()
		if !p.endsWithin(lastWords / 10) {
			p.stopped = true
			// Windows has no SIGTERM.
			if p.cmd.Process.Signal(syscall.SIGTERM) != nil || !p.endsWithin(lastWords) {
				p.cmd.Process.Kill()
			}
		}
		<-p.ended
		// The server's children may hold the pipe open for ever.
		time.AfterFunc(lastWords, func() { p.out.Close() })
	})
}

func (p *Process) endsWithin(limit time.Duration) bool {
	select {
	case <-p.ended:
		return true
	case <-time.After(limit):
		return false
	}
}

// Status stops the server, and returns its exit status as a shell would. That
// of a server which had to be stopped is 0.
func (p *Process) Status() int {
	p.Stop()
	status, _ := p.cmd.ProcessState.Sys().(syscall.WaitStatus)
	switch {
	case p.stopped:
		return 0
	case status.Signaled():
		return 128 + int(status.Signal())
	}
	return p.cmd.ProcessState.ExitCode()
}
