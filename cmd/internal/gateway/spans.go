package gateway

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/url"
	"os"
	"regexp"
	"strconv"
	"strings"
	"time"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/sdk/resource"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	semconv "go.opentelemetry.io/otel/semconv/v1.39.0"
	"go.opentelemetry.io/otel/trace"

	agentrules "example.com/hoplog/verifier/rules/agent"
	"example.com/hoplog/verifier/rules/policy"
	"example.com/hoplog/verifier/rules/transcript"
)

// flushWait is how long the last spans and notifications get, when the gateway stops.
const flushWait = 5 * time.Second

// spans sends one OpenTelemetry span for each request. A nil *spans sends none.
type spans struct {
	provider *sdktrace.TracerProvider
	tracer   trace.Tracer
}

// newSpans returns nil unless OpenTelemetry's own variables name a collector.
func newSpans(ctx context.Context, logger *slog.Logger) (*spans, error) {
	endpoint := cmp.Or(os.Getenv("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT"),
		os.Getenv("OTEL_EXPORTER_OTLP_ENDPOINT"))
	if endpoint == "" || strings.EqualFold(os.Getenv("OTEL_SDK_DISABLED"), "true") {
		return nil, nil
	}
	// The exporter would fall back on an address of its own.
	if u, err := url.Parse(endpoint); err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Host == "" {
		return nil, errors.New("OTEL_EXPORTER_OTLP_ENDPOINT is a collector's URL, such as http://127.0.0.1:4318")
	}
	protocol := cmp.Or(os.Getenv("OTEL_EXPORTER_OTLP_TRACES_PROTOCOL"),
		os.Getenv("OTEL_EXPORTER_OTLP_PROTOCOL"))
	if protocol != "" && protocol != "http/protobuf" {
		return nil, fmt.Errorf("spans are sent as http/protobuf, not %q: unset OTEL_EXPORTER_OTLP_PROTOCOL",
			protocol)
	}
	service, err := resource.New(ctx, resource.WithAttributes(semconv.ServiceName("hoplog-gateway")),
		resource.WithTelemetrySDK(), resource.WithFromEnv())
	if err != nil {
		return nil, fmt.Errorf("OTEL_RESOURCE_ATTRIBUTES: %w", err)
	}
	exporter, err := otlptracehttp.New(ctx)
	if err != nil {
		return nil, err
	}
	otel.SetErrorHandler(otel.ErrorHandlerFunc(func(err error) {
		logger.Warn("spans were lost", "error", err)
	}))
	provider := sdktrace.NewTracerProvider(sdktrace.WithBatcher(exporter), sdktrace.WithResource(service))
	return &spans{provider, provider.Tracer("hoplog", trace.WithSchemaURL(semconv.SchemaURL))}, nil
}

func (s *spans) close() {
	if s != nil {
		ctx, cancel := context.WithTimeout(context.Background(), flushWait)
		defer cancel()
		s.provider.Shutdown(ctx) // the error handler has said what was lost
	}
}

// add sends the span of a request that was decided. reply may be nil. The caller holds o.mu.
func (s *spans) add(o *observation, reply *transcript.Reply, ended time.Time) {
	if s == nil {
		return
	}
	parent := propagation.TraceContext{}.Extract(context.Background(), propagation.HeaderCarrier(o.r.Header))
	_, span := s.tracer.Start(parent, "request", trace.WithSpanKind(trace.SpanKindClient),
		trace.WithTimestamp(o.began))
	defer span.End(trace.WithTimestamp(ended))
	if !span.IsRecording() {
		return
	}
	place := o.run.place
	span.SetAttributes(attribute.String("hoplog.run", o.run.id.String()),
		attribute.String("hoplog.token", place.Token))
	span.SetAttributes(o.steps[0].attributes()...)
	setName(span, semconv.GenAIConversationIDKey, place.Session)
	for _, later := range o.steps[1:] {
		span.AddEvent("hoplog.decision", trace.WithAttributes(later.attributes()...), trace.WithTimestamp(ended))
	}
	describeRequest(span, o.request)
	if reply != nil {
		describeReply(span, reply)
	}
	if o.result.Status != 0 {
		span.SetAttributes(semconv.HTTPResponseStatusCode(o.result.Status))
	}
	if failure := o.failure(); failure != "" {
		span.SetAttributes(semconv.ErrorTypeKey.String(failure))
		span.SetStatus(codes.Error, "")
	}
}

func (s step) attributes() []attribute.KeyValue {
	list := []attribute.KeyValue{
		attribute.Int64("hoplog.hop", int64(s.hop)), attribute.String("hoplog.route", string(s.route)),
		attribute.String("hoplog.decision", string(s.decision)),
	}
	if s.rule != "" {
		list = append(list, attribute.String("hoplog.rule", s.rule))
	}
	return list
}

// failure returns the span's error.type, or nothing. The caller holds mu.
func (o *observation) failure() string {
	switch {
	case o.steps[0].decision == policy.Deny:
		return "denied"
	case o.result.Decision != agentrules.Delivered:
		return cmp.Or(o.result.Decision, "unrecorded")
	case o.result.Status >= 400:
		return strconv.Itoa(o.result.Status)
	}
	return ""
}

// plainName matches the names of models, tools and sessions. Other text
// may be content, and stays out of spans.
var plainName = regexp.MustCompile(`^[\w.:/@-]{1,128}$`)

// setName sets an attribute if its value is a plain name, and returns what it set.
func setName(span trace.Span, key attribute.Key, name string) string {
	if !plainName.MatchString(name) {
		return ""
	}
	span.SetAttributes(key.String(name))
	return name
}

func describeRequest(span trace.Span, r policy.Request) {
	target, err := url.Parse(r.URL)
	if err != nil {
		return
	}
	setName(span, semconv.ServerAddressKey, target.Hostname())
	if port, err := strconv.Atoi(target.Port()); err == nil {
		span.SetAttributes(semconv.ServerPort(port))
	}
	span.SetName(cmp.Or(setName(span, semconv.HTTPRequestMethodKey, r.Method), "HTTP"))
	if r.Route == policy.RouteModel {
		describeModelCall(span, r, target.Path)
		return
	}
	messages, err := transcript.ReadMCP(r.Body)
	if err != nil || len(messages) != 1 || setName(span, "mcp.method.name", messages[0].Method) == "" {
		return
	}
	span.SetName(messages[0].Method)
	if call := messages[0].Call; call != nil {
		span.SetAttributes(semconv.GenAIOperationNameExecuteTool)
		span.SetName(strings.TrimSpace("execute_tool " + setName(span, semconv.GenAIToolNameKey, call.Name)))
	}
}

var modelInPath = regexp.MustCompile(`/(?:models|tunedModels|deployments)/([^/:]+)`)

// modelOf returns the model that a request asks for.
func modelOf(api transcript.API, path string, body []byte) string {
	if outline, err := transcript.ReadOutline(api, body); err == nil && outline.Model != "" {
		return outline.Model
	}
	if match := modelInPath.FindStringSubmatch(path); match != nil {
		return match[1]
	}
	return ""
}

// describeModelCall names the provider by the API that is spoken, as the conventions ask of a proxy.
func describeModelCall(span trace.Span, r policy.Request, path string) {
	api, _ := transcript.Route(r.Method, path)
	operation, provider := semconv.GenAIOperationNameChat, semconv.GenAIProviderNameOpenAI
	switch {
	case api == transcript.Anthropic:
		provider = semconv.GenAIProviderNameAnthropic
	case api == transcript.Gemini:
		operation, provider = semconv.GenAIOperationNameGenerateContent, semconv.GenAIProviderNameGCPGemini
	case strings.HasSuffix(path, "mbedContent") || strings.HasSuffix(path, "EmbedContents"):
		operation, provider = semconv.GenAIOperationNameEmbeddings, semconv.GenAIProviderNameGCPGemini
	case strings.HasSuffix(path, "/embeddings"):
		operation = semconv.GenAIOperationNameEmbeddings
	case api == transcript.Plain || len(r.Body) == 0:
		return // a list of models, or the like
	case api == transcript.Chat && !strings.HasSuffix(path, "/chat/completions"):
		operation = semconv.GenAIOperationNameTextCompletion
	}
	model := modelOf(api, path, r.Body)
	span.SetAttributes(operation, provider)
	model = setName(span, semconv.GenAIRequestModelKey, model)
	span.SetName(strings.TrimSpace(operation.Value.AsString() + " " + model))
}

func describeReply(span trace.Span, reply *transcript.Reply) {
	setName(span, semconv.GenAIResponseModelKey, reply.Model)
	setName(span, semconv.GenAIResponseIDKey, reply.ID)
	if plainName.MatchString(reply.Reason) {
		span.SetAttributes(semconv.GenAIResponseFinishReasons(reply.Reason))
	}
	if reply.Usage != (transcript.Usage{}) {
		span.SetAttributes(semconv.GenAIUsageInputTokensKey.Int64(reply.Usage.Input),
			semconv.GenAIUsageOutputTokensKey.Int64(reply.Usage.Output))
	}
}
