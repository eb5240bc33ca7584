package podman

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"net/url"
	"time"

	"github.com/containers/podman/v5/pkg/bindings"
	"github.com/go-json-experiment/json"
	jsonv1 "github.com/go-json-experiment/json/v1"
	specs "github.com/opencontainers/runtime-spec/specs-go"

	"example.com/hoplog/sandbox/internal/wire"
)

// A Client is a connection to a Podman service.
type Client struct {
	Version string
	conn    *bindings.Connection
	release func()
}

// Connect reaches the service whose socket is at path.
func Connect(ctx context.Context, path string) (*Client, error) {
	addr, release, err := wire.Short(path)
	if err != nil {
		return nil, err
	}
	ctx, err = bindings.NewConnection(ctx, (&url.URL{Scheme: "unix", Path: addr}).String())
	if err != nil {
		release()
		return nil, err
	}
	conn, err := bindings.GetClient(ctx)
	return &Client{bindings.ServiceVersion(ctx).String(), conn, release}, err
}

// Close drops the connection.
func (c *Client) Close() {
	c.conn.Client.CloseIdleConnections()
	c.release()
}

// NotFound reports whether err says that there is no such image or container.
func NotFound(err error) bool {
	status, _ := bindings.CheckResponseCode(err)
	return status == http.StatusNotFound
}

// call makes one request. The endpoint has a %s for each name.
func (c *Client) call(ctx context.Context, method, endpoint string, query url.Values, body io.Reader, reply any,
	names ...string) error {
	resp, err := c.conn.DoRequest(ctx, body, method, endpoint, query, nil, names...)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	return resp.Process(reply)
}

// A Container is the part of Podman's SpecGenerator that hoplog sets.
type Container struct {
	Name         string                `json:"name"`
	Labels       map[string]string     `json:"labels"`
	Hostname     string                `json:"hostname"`
	Image        string                `json:"image"`
	ImageVolumes string                `json:"image_volume_mode"`
	ImageHosts   bool                  `json:"use_image_hosts"`
	ImageDNS     bool                  `json:"use_image_resolve_conf"`
	Health       map[string][]string   `json:"healthconfig"`
	Entrypoint   []string              `json:"entrypoint"`
	Command      []string              `json:"command"`
	Dir          string                `json:"work_dir"`
	Env          map[string]string     `json:"env"`
	UnsetEnv     bool                  `json:"unsetenvall"`
	HostEnv      bool                  `json:"env_host"`
	HostProxy    bool                  `json:"httpproxy"`
	Runtime      string                `json:"oci_runtime,omitempty"`
	Systemd      string                `json:"systemd"`
	Notify       string                `json:"sdnotifyMode"`
	Remove       bool                  `json:"remove"`
	Volatile     bool                  `json:"volatile"`
	Log          Log                   `json:"log_configuration"`
	User         string                `json:"user"`
	PasswdEntry  string                `json:"passwd_entry"`
	CapDrop      []string              `json:"cap_drop"`
	NoNewPrivs   bool                  `json:"no_new_privileges"`
	ReadOnly     bool                  `json:"read_only_filesystem"`
	ScratchDirs  bool                  `json:"read_write_tmpfs"`
	Mask         []string              `json:"mask"`
	SELinux      []string              `json:"selinux_opts,omitempty"`
	Mounts       []specs.Mount         `json:"mounts"`
	Network      Namespace             `json:"netns"`
	PIDs         Namespace             `json:"pidns"`
	IPC          Namespace             `json:"ipcns"`
	UTS          Namespace             `json:"utsns"`
	Users        Namespace             `json:"userns"`
	Resources    *specs.LinuxResources `json:"resource_limits,omitempty"`
	Rlimits      []specs.POSIXRlimit   `json:"r_limits"`
}

// A Namespace says how a container gets one kind of namespace.
type Namespace struct {
	Mode string `json:"nsmode"`
}

// Log says where a container's own output goes.
type Log struct {
	Driver string `json:"driver"`
	Path   string `json:"path"`
	Size   int64  `json:"size"`
}

// Start creates a container and starts it.
func (c *Client) Start(ctx context.Context, container *Container) error {
	// Podman's types are written for encoding/json, which leaves out a zero number.
	body, err := json.Marshal(container, jsonv1.OmitEmptyWithLegacySemantics(true))
	if err != nil {
		return err
	}
	if err := c.call(ctx, http.MethodPost, "/containers/create", nil, bytes.NewReader(body), nil); err != nil {
		return err
	}
	return c.call(ctx, http.MethodPost, "/containers/%s/start", nil, nil, nil, container.Name)
}

// Running reports whether a container's first process is alive.
func (c *Client) Running(ctx context.Context, name string) (bool, error) {
	var reply struct{ State struct{ Running bool } }
	err := c.call(ctx, http.MethodGet, "/containers/%s/json", nil, nil, &reply, name)
	if NotFound(err) {
		return false, nil
	}
	return reply.State.Running, err
}

// Remove kills and removes a container, if it exists.
func (c *Client) Remove(ctx context.Context, name string) error {
	now := url.Values{"force": {"true"}, "timeout": {"0"}}
	for attempt := 1; ; attempt++ {
		// A container that has ended is removing itself, and the slower of the two gets an error.
		err := c.call(ctx, http.MethodDelete, "/containers/%s", now, nil, nil, name)
		if err == nil || NotFound(err) {
			return nil
		}
		if attempt == 8 || ctx.Err() != nil || errors.As(err, new(*url.Error)) {
			return err
		}
		time.Sleep(time.Duration(attempt) * 25 * time.Millisecond)
	}
}
