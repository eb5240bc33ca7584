package sandbox

import (
	"context"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"sync"
	"time"

	"example.com/hoplog/sandbox/internal/wire"
)

// What one sandbox can make the runner hold. Further connections wait their turn.
const (
	maxDoorConns   = 512
	maxDoorHeader  = 64 << 10
	doorHeaderTime = time.Minute
)

// A door is a sandbox's socket. As a listener it bounds its connections, and
// tracks them so that hijacked ones end with the sandbox too.
type door struct {
	*net.UnixListener
	ctx      context.Context // ends when the door shuts
	cancel   context.CancelFunc
	slots    chan struct{}
	handlers sync.RWMutex // read-locked by each running handler
}

// openDoor makes s's socket in dir, which a private folder must enclose:
// whoever reaches the socket is that party.
func (s *Sandbox) openDoor(dir string) error {
	path := filepath.Join(dir, wire.DoorFile)
	l, err := wire.ListenUnix(path)
	if err != nil {
		return err
	}
	s.folder = dir
	s.door = &door{UnixListener: l, slots: make(chan struct{}, maxDoorConns)}
	s.door.ctx, s.door.cancel = context.WithCancel(context.Background())
	s.onClose(s.door.shut)
	return os.Chmod(path, 0o666)
}

// first returns the first connection, which is the guest's.
func (d *door) first(ctx context.Context) (*net.UnixConn, error) {
	defer context.AfterFunc(ctx, func() { d.Close() })()
	conn, err := d.AcceptUnix()
	if err != nil && ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	return conn, err
}

func (d *door) serve(handler http.Handler) {
	server := &http.Server{
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			d.handlers.RLock()
			defer d.handlers.RUnlock()
			if d.ctx.Err() != nil {
				panic(http.ErrAbortHandler)
			}
			handler.ServeHTTP(w, r)
		}),
		BaseContext:                  func(net.Listener) context.Context { return d.ctx },
		MaxHeaderBytes:               maxDoorHeader,
		ReadHeaderTimeout:            doorHeaderTime,
		DisableGeneralOptionsHandler: true, // every request is the handler's to record
	}
	go server.Serve(d)
}

// shut ends every connection, and returns when no handler is running.
func (d *door) shut() error {
	d.cancel()
	d.Close()
	d.handlers.Lock()
	defer d.handlers.Unlock()
	return nil
}

func (d *door) Accept() (net.Conn, error) {
	select {
	case d.slots <- struct{}{}:
	case <-d.ctx.Done():
		return nil, net.ErrClosed
	}
	conn, err := d.AcceptUnix()
	if err != nil {
		<-d.slots
		return nil, err
	}
	forget := context.AfterFunc(d.ctx, func() { conn.Close() })
	return &doorConn{conn, sync.OnceFunc(func() { forget(); <-d.slots })}, nil
}

type doorConn struct {
	*net.UnixConn
	release func()
}

func (c *doorConn) Close() error {
	c.release()
	return c.UnixConn.Close()
}
