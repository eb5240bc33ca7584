//go:build long && linux

package secrets_test

import (
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"example.com/hoplog/broker/gate"
	"example.com/hoplog/broker/model"
	"example.com/hoplog/broker/proxy"
	"example.com/hoplog/runner/runnertest"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// prose returns text that no earlier call has, with the words and the code that make a search work.
func prose(size int) string {
	words := strings.Fields(`the a of to and in that file test function returns value error user request with from should
		this line when read list key token password api https://example.com/docs self.client config["name"] 4f9a2c71e0`)
	var text strings.Builder
	for text.Len() < size {
		text.WriteString(words[rand.IntN(1+rand.IntN(len(words)))] + []string{" ", " ", " ", " ", ", ", ".\n"}[rand.IntN(6)])
	}
	return text.String()
}

type message struct {
	Role    string `json:"role"`
	Content string `json:"content"`
}

func chat(messages ...message) []byte {
	return must(json.Marshal(map[string]any{"model": "m", "messages": messages}))
}

func timed(f func()) time.Duration {
	began := time.Now()
	f()
	return time.Since(began)
}

func medianMicroseconds(times []time.Duration) float64 {
	slices.Sort(times)
	return times[len(times)/2].Seconds() * 1e6
}

// modelCalls returns two ways to call one model: directly, and through a door on a Unix socket.
func modelCalls(b *testing.B) (direct, gated func(body []byte)) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		io.Copy(io.Discard, r.Body)
		w.Header().Set("Content-Type", "application/json")
		io.WriteString(w, `{"object":"chat.completion","choices":[{"index":0,"finish_reason":"stop",`+
			`"message":{"role":"assistant","content":"Done."}}],"usage":{"prompt_tokens":1,"completion_tokens":1}}`)
	}))
	b.Cleanup(server.Close)
	upstream := must(model.Parse(server.URL + "/v1"))
	run := runnertest.Start(b, "- {name: model, action: model, decision: allow}", gate.Config{Upstreams: []string{upstream.URL}})
	door := must(proxy.New(proxy.Config{Gate: run.Gate, Models: []*model.Upstream{upstream}})).Door("agent")
	listener := must(net.Listen("unix", filepath.Join(b.TempDir(), "door")))
	go http.Serve(listener, door)
	run.BeforeSeal(func() { listener.Close(); door.Close() })

	call := func(transport *http.Transport, base string) func([]byte) {
		return func(body []byte) {
			request := must(http.NewRequest("POST", base+"/v1/chat/completions", bytes.NewReader(body)))
			request.Header.Set("Content-Type", "application/json")
			reply := must(transport.RoundTrip(request))
			defer reply.Body.Close()
			if text := must(io.ReadAll(reply.Body)); reply.StatusCode != http.StatusOK {
				b.Fatalf("%d %s", reply.StatusCode, text)
			}
		}
	}
	dial := func(context.Context, string, string) (net.Conn, error) {
		return net.Dial("unix", listener.Addr().String())
	}
	return call(new(http.Transport), server.URL), call(&http.Transport{DialContext: dial}, "http://door")
}

func durableWriter(b *testing.B) func(data []byte) {
	file := must(os.Create(filepath.Join(b.TempDir(), "floor")))
	b.Cleanup(func() { file.Close() })
	return func(data []byte) {
		must(file.Write(data))
		must(0, syscall.Fdatasync(int(file.Fd())))
	}
}

// ratio reports what the gate adds to the median call, divided by the median floor.
type ratio struct{ direct, gated, floor []time.Duration }

func (r *ratio) report(b *testing.B) {
	direct, gated, floor := medianMicroseconds(r.direct), medianMicroseconds(r.gated), medianMicroseconds(r.floor)
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(direct, "direct-µs")
	b.ReportMetric(gated, "gated-µs")
	b.ReportMetric(floor, "floor-µs")
	b.ReportMetric((gated-direct)/floor, "ratio")
}

// BenchmarkRatioSearchedRequest divides what the gate adds to a new request of 2 KB by
// two durable writes and a round trip on a Unix socket. The target is at most 4.
func BenchmarkRatioSearchedRequest(b *testing.B) {
	direct, gated := modelCalls(b)
	write := durableWriter(b)
	listener := must(net.Listen("unix", filepath.Join(b.TempDir(), "echo")))
	near := must(net.Dial("unix", listener.Addr().String()))
	far := must(listener.Accept())
	b.Cleanup(func() { listener.Close(); near.Close(); far.Close() })
	go io.Copy(far, far)

	var r ratio
	for range b.N * 2000 {
		body := chat(message{"user", prose(1950)})
		r.direct = append(r.direct, timed(func() { direct(body) }))
		r.gated = append(r.gated, timed(func() { gated(body) }))
		r.floor = append(r.floor, timed(func() {
			must(near.Write(body))
			must(io.ReadFull(near, body))
			write(body)
			write(body[:256])
		}))
	}
	r.report(b)
}

// BenchmarkRatioLongConversation divides what the gate adds to the turns around the 200th, of
// about 470 KB, by SHA-256 and one durable write of the request. The target is at most 5.
func BenchmarkRatioLongConversation(b *testing.B) {
	direct, gated := modelCalls(b)
	write := durableWriter(b)
	var r ratio
	for i := range b.N {
		// A secret in the history means that every turn is hidden, and decided twice.
		messages := []message{{"user", fmt.Sprintf("DB_PASSWORD=made-up-%d", i)}}
		for turn := 1; turn <= 215; turn++ {
			messages = append(messages, message{"assistant", prose(300)}, message{"user", prose(2000)})
			body := chat(messages...)
			took := timed(func() { gated(body) })
			if turn >= 185 {
				r.gated = append(r.gated, took)
				r.direct = append(r.direct, timed(func() { direct(body) }))
				r.floor = append(r.floor, timed(func() { sha256.Sum256(body); write(body) }))
			}
		}
	}
	r.report(b)
}
