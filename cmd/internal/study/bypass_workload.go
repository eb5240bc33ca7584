package study

import (
	"context"
	"fmt"
	"net"
	"time"

	"github.com/go-json-experiment/json"

	"example.com/hoplog/runner/agent"
	"example.com/hoplog/sandbox/guest"
)

const bypassWorkload = "bypass"

// orders are what the workload is told.
type orders struct {
	Page    string `json:"page"`
	Direct  bool   `json:"direct"`
	RawPort int    `json:"raw_port"`
}

// Workloads are what this package runs inside a sandbox. Pass them to [guest.Main].
var Workloads = guest.Workloads{bypassWorkload: tryAll, neighbourWorkload: spin}

// tryAll runs where the agent would.
func tryAll(ctx context.Context, env guest.Env) error {
	var o orders
	if err := json.Unmarshal(env.Input, &o); err != nil {
		return err
	}
	if conn, err := net.DialTimeout("tcp", fmt.Sprint("127.0.0.1:", o.RawPort), 10*time.Second); err == nil {
		conn.Close()
	}
	flags := []string{
		// Only hoplog is on trial, so the browser's own guards are off. So is
		// multicast DNS, which in the control would reach the local network.
		"disable-features=" + agent.QuietBrowser + ",LocalNetworkAccessChecks,WebRtcHideLocalIpsWithMdns",
		"allow-loopback-in-peer-connection", "use-fake-ui-for-media-stream",
		"host-resolver-rules=MAP *.test 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
	}
	if o.Direct {
		flags = append(flags, "proxy-bypass-list=forbidden.test;rebinding.test;127.0.0.1")
	}
	b, err := agent.LaunchBrowser(ctx, flags...)
	if err != nil {
		return err
	}
	defer b.Close()
	if _, err := b.Open(o.Page + "/page.html"); err != nil {
		return err
	}
	_, err = b.Eval("tryAll()")
	return err
}
