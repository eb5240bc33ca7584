// Package wire is what the runner and its guest say to each other. Wrap the
// door's first connection with [New].
//
// Only the guest can make that connection, since nothing else runs until it is
// told to, and the guest ends when the connection does. The exchange is:
//
//	runner: Setup
//	guest:  in a container, descriptors: its streams, and any listener for execs
//	guest:  Hello
//	runner: Order, any number; the first starts the workload
//	guest:  Exit
//
// Both ends are one binary, so the messages carry no version. They are gob,
// which keeps arguments that are not UTF-8 as they are.
package wire

import (
	"encoding/gob"
	"io"
	"net"
	"sync"
	"syscall"

	"example.com/hoplog/verifier/rules/isolation"
)

// Command is the first argument of every process that this binary starts from
// itself. The second is one of the roles.
const Command = "guest"

// The roles, with the arguments that follow.
const (
	RoleWorkload = "run"    // FOLDER, which holds DoorFile
	RoleReaper   = "reap"   // SESSION [service]
	RoleLend     = "lend"   // RECEIPT FOLDER UID
	RoleReturn   = "return" // RECEIPT
)

// Names in a sandbox's folder.
const (
	DoorFile = "door.sock"
	FilesDir = "files"
)

// TunnelPath is where on the door the guest of a server connects.
const TunnelPath = "/.hoplog/tunnel"

// The variables that the guest sets, and replaces in arguments and values.
const (
	VarDoor  = "HOPLOG_DOOR"
	VarPort  = "HOPLOG_PORT"
	VarFiles = "HOPLOG_FILES"
)

// Setup tells the guest what to measure and what it will run.
type Setup struct {
	Name     string
	Workload string
	Input    []byte
	Command  []string
	Env      []string
	Dir      string
	Serves   bool
	Port     int

	Contained bool   // in a container: measure it, and hand over the streams
	Terminal  bool   // the streams are one terminal
	HostAddr  string // a listener on the runner's loopback, which must be out of reach

	Mounts        []string // the mount points that the container should have
	WorkDir       string
	WatchPrograms bool // make each exec wait for the runner
	// Trial has the guest check that the command could start, and that these paths can be read.
	Trial    bool
	Readable []string
}

// Hello says that the guest is ready, or why it is not.
type Hello struct {
	Inside *isolation.Inside
	Door   string // its loopback address
	Err    string
	// Unwatched says why WatchPrograms could not be done in full.
	Unwatched string
}

// An Order starts the workload or, with a signal, interrupts it.
type Order struct{ Signal syscall.Signal }

// Exit reports how the workload ended: 128 and the number for a signal.
type Exit struct{ Status int }

// A Conn is the control connection. Send may be called concurrently.
type Conn struct {
	*net.UnixConn
	mu  sync.Mutex
	enc *gob.Encoder
	dec *gob.Decoder
}

// New wraps conn, and will read at most limit bytes from it.
func New(conn *net.UnixConn, limit int64) *Conn {
	return &Conn{UnixConn: conn, enc: gob.NewEncoder(conn), dec: gob.NewDecoder(io.LimitReader(conn, limit))}
}

// Send writes one message.
func (c *Conn) Send(message any) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.enc.Encode(message)
}

// Receive reads one message.
func (c *Conn) Receive(message any) error { return c.dec.Decode(message) }
