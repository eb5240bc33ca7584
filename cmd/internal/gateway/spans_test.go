package gateway

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
)

func TestSpansLeadToTheEvidenceAndHoldNoContent(t *testing.T) {
	exported := make(chan string, 8)
	collector := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		exported <- r.URL.Path + string(must(io.ReadAll(r.Body)))
	}))
	defer collector.Close()
	t.Setenv("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", collector.URL+"/v1/traces")
	r := newRig(t, toolRules+"  - {name: chat, action: model, decision: allow}\n", withMCP)
	recorded := tracetest.NewSpanRecorder()
	r.spans.provider.RegisterSpanProcessor(recorded)

	const traceID = "4bf92f3577b34da6a3ce929d0e0e4736"
	run := r.ok(r.post(chatPath, prompt("an otter"), SessionHeader, "s1",
		"Traceparent", "00-"+traceID+"-00f067aa0ba902b7-01"))
	r.post("/mcp/docs", toolCall("erase"))
	r.post("/v1/messages", `{"model":"tell me of an otter","messages":[]}`)
	r.eventually("the spans have ended", func() bool { return len(recorded.Ended()) == 3 })
	if r.metric("model_tokens_total", "input") != 14 || r.metric("decisions_total", "deny", "mcp") != 1 {
		t.Errorf("the metrics are %v", must(r.registry.Gather()))
	}
	r.finish("2 runs")

	described := map[string]string{}
	for _, span := range recorded.Ended() {
		described[span.Name()] = describeSpan(span)
	}
	for name, wanted := range map[string][]string{
		"chat m": {
			traceID, "hoplog.run=" + run, "hoplog.hop=4", "gen_ai.operation.name=chat", "gen_ai.provider.name=openai",
			"gen_ai.request.model=m", "gen_ai.response.model=m-1", "gen_ai.usage.input_tokens=7",
			"gen_ai.usage.output_tokens=3", "gen_ai.conversation.id=s1", `gen_ai.response.finish_reasons=["stop"]`,
		},
		"execute_tool erase": {"gen_ai.tool.name=erase", "hoplog.decision=deny", "error.type=denied"},
		"chat":               {"gen_ai.provider.name=anthropic"},
	} {
		for _, part := range wanted {
			if !strings.Contains(described[name], part+"\n") {
				t.Errorf("the span %q lacks %s:\n%v", name, part, described)
			}
		}
	}
	var sent string
	for len(exported) > 0 {
		sent += <-exported
	}
	if !strings.HasPrefix(sent, "/v1/traces") || !strings.Contains(sent, run) ||
		strings.Contains(sent, "otter") ||
		strings.Contains(sent, "Sunny") {
		t.Errorf("the collector got %q", sent)
	}
}

func describeSpan(span sdktrace.ReadOnlySpan) string {
	text := span.SpanContext().TraceID().String() + "\n"
	for _, a := range span.Attributes() {
		text += fmt.Sprintf("%s=%s\n", a.Key, a.Value.Emit())
	}
	return text
}

func TestNoSpanIsSentUnlessACollectorIsNamed(t *testing.T) {
	t.Setenv("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", "")
	for endpoint, fails := range map[string]bool{"": false, "collector": true} {
		t.Setenv("OTEL_EXPORTER_OTLP_ENDPOINT", endpoint)
		if s, err := newSpans(context.Background(), nil); s != nil || (err != nil) != fails {
			t.Errorf("%q gave %v, %v", endpoint, s, err)
		}
	}
}
