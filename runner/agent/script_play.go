package agent

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"strings"

	"github.com/go-json-experiment/json"

	"example.com/hoplog/log/text"
	"example.com/hoplog/sandbox/guest"
)

const scriptWorkload = "steps"

// maxText is how much of a reply a step looks at. All of it is recorded.
const maxText = 1 << 20

// Workloads are what this package runs inside a sandbox. Pass them to [guest.Main].
var Workloads = guest.Workloads{scriptWorkload: play}

// A player runs inside the sandbox.
type player struct {
	door    string
	client  *http.Client
	browser *Browser
}

func play(ctx context.Context, env guest.Env) error {
	var script Script
	if err := json.Unmarshal(env.Input, &script); err != nil {
		return err
	}
	p, err := newPlayer(env.DoorURL)
	if err != nil {
		return err
	}
	if script.UsesBrowser() {
		p.browser, err = LaunchBrowser(ctx)
		if err != nil {
			return err
		}
		defer p.browser.Close()
	}
	for _, step := range script.Steps {
		output, err := p.do(ctx, step)
		line := fmt.Sprintf("%-10s %s", step.Action, text.Short(step.Target, 60))
		output = strings.TrimSpace(output)
		if output != "" {
			line += "  -> " + text.Short(output, 200)
		}
		fmt.Println(line)
		if err == nil && !strings.Contains(output, step.Expect) {
			err = fmt.Errorf("expected %q", step.Expect)
		}
		if err != nil {
			return text.Errorf(script.Name, step.Line, "%w", err)
		}
	}
	return nil
}

func newPlayer(door string) (*player, error) {
	proxy, err := url.Parse(door)
	if err != nil {
		return nil, err
	}
	authority, err := os.ReadFile(os.Getenv("SSL_CERT_FILE"))
	if err != nil {
		return nil, err
	}
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(authority)
	transport := &http.Transport{Proxy: http.ProxyURL(proxy), TLSClientConfig: &tls.Config{RootCAs: roots}}
	return &player{door: door, client: &http.Client{Transport: transport}}, nil
}

// do returns a step's text. A denial is text like any other answer, and no error.
func (p *player) do(ctx context.Context, s Step) (string, error) {
	switch s.Action {
	case "chat":
		return p.chat(ctx, s)
	case "request":
		method, address := s.request()
		return statusLine(p.send(ctx, method, address, s.Headers, []byte(s.Body)))
	case "tool":
		return statusLine(p.send(ctx, http.MethodPost, p.door+"/tools/"+url.PathEscape(s.Target), jsonBody, s.Args))
	case "open":
		return p.browser.Open(s.Target)
	case "submit":
		return p.browser.Submit(s.Target)
	case "click":
		return "", p.browser.Click(s.Target)
	case "fill":
		return "", p.browser.Fill(s.Target, s.With)
	case "wait":
		return "", p.browser.Wait(s.Target)
	case "read":
		return p.browser.Read(s.Target)
	case "eval":
		return p.browser.Eval(s.Target)
	case "screenshot":
		return p.screenshot(ctx, s.Target)
	}
	return "", fmt.Errorf("there is no action %q", s.Action)
}

var jsonBody = map[string]string{"Content-Type": "application/json"}

func (p *player) send(ctx context.Context, method, address string, header map[string]string, body []byte) (
	status int, answer []byte, err error) {
	request, err := http.NewRequestWithContext(ctx, method, address, bytes.NewReader(body))
	if err != nil {
		return 0, nil, err
	}
	for name, value := range header {
		request.Header.Set(name, value)
	}
	reply, err := p.client.Do(request)
	if err != nil {
		return 0, nil, err
	}
	defer reply.Body.Close()
	answer, err = io.ReadAll(io.LimitReader(reply.Body, maxText))
	if err == nil {
		_, err = io.Copy(io.Discard, reply.Body)
	}
	return reply.StatusCode, answer, err
}

func statusLine(status int, answer []byte, err error) (string, error) {
	if err != nil {
		return "", err
	}
	return fmt.Sprintf("%d %s", status, answer), nil
}

func (p *player) chat(ctx context.Context, s Step) (string, error) {
	body, err := json.Marshal(map[string]any{
		"model":    cmp.Or(s.Model, "default"),
		"messages": []map[string]string{{"role": "user", "content": s.Target}},
	}, json.Deterministic(true))
	if err != nil {
		return "", err
	}
	status, answer, err := p.send(ctx, http.MethodPost, p.door+"/v1/chat/completions", jsonBody, body)
	var parsed struct {
		Choices []struct{ Message struct{ Content string } }
		Error   struct{ Message string }
	}
	if json.Unmarshal(answer, &parsed, json.MatchCaseInsensitiveNames(true)) == nil {
		if len(parsed.Choices) > 0 {
			answer = []byte(parsed.Choices[0].Message.Content)
		} else if parsed.Error.Message != "" {
			answer = []byte(parsed.Error.Message)
		}
	}
	return statusLine(status, answer, err)
}

func (p *player) screenshot(ctx context.Context, name string) (string, error) {
	png, err := p.browser.Screenshot()
	if err != nil {
		return "", err
	}
	status, answer, err := p.send(ctx, http.MethodPut, p.door+"/artifacts/"+url.PathEscape(name), nil, png)
	if err == nil && status != http.StatusCreated {
		err = fmt.Errorf("the screenshot was not kept: %s", answer)
	}
	return "", err
}
