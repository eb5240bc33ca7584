package harness

import (
	"context"
	crand "crypto/rand"
	"errors"
	"fmt"
	"io"
	"maps"
	"math"
	"math/rand/v2"
	"net/http"
	"net/url"
	"slices"
	"sort"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"example.com/hoplog/broker/model"
	"example.com/hoplog/broker/proxy"
	"example.com/hoplog/broker/secrets"
	agentrules "example.com/hoplog/verifier/rules/agent"
	"example.com/hoplog/verifier/rules/policy"
	"example.com/hoplog/verifier/rules/transcript"
)

// SampleConfidence is how sure [SampleResult.AtMost] is.
const SampleConfidence = 0.95

// A SampleResult says how a model's replies compare with recorded ones. In its Counts, the matched
// replies agree, the unmatched ones do not, and the unused ones were not drawn. Its texts are not escaped.
type SampleResult struct {
	Counts `json:",embed"`
	// Replies counts the model's recorded answers. Unchecked counts, by cause, those that could not be drawn.
	Replies   int            `json:"replies"`
	Unchecked map[string]int `json:"unchecked,omitempty"`
	// Drawn lists the hops that were sent, and Models the models that they asked for by name.
	Drawn  []uint64 `json:"drawn"`
	Models []string `json:"models,omitempty"`
	// Unsteady counts the unmatched requests to which the model gave two different replies of its own.
	Unsteady int `json:"unsteady"`
	// AtMost is the largest share of all Replies that could be other than the model's.
	// Unchecked ones count as such.
	AtMost      float64  `json:"forged_at_most"`
	Differences []string `json:"differences,omitempty"`
}

// UncheckedLines says, for each cause, how many replies could not be drawn.
func (r *SampleResult) UncheckedLines() (lines []string) {
	for _, why := range slices.Sorted(maps.Keys(r.Unchecked)) {
		lines = append(lines, fmt.Sprintf("%d of %d, because %s", r.Unchecked[why], r.Replies, why))
	}
	return lines
}

// A sampleCall is a recorded request, ready for the reviewer's model.
type sampleCall struct {
	*recordedRequest
	to    *model.Upstream
	route model.Route
	query string
	model string // as the request names it
}

// Sample sends n recorded requests, drawn at random, to the reviewer's models. Each takes those
// of the recorded model with its name, or all if there is one of each. timeout bounds each request.
func (r *Recording) Sample(ctx context.Context, n int, models []*model.Upstream, timeout time.Duration) (
	*SampleResult, error) {
	if err := r.checkValid(); err != nil {
		return nil, err
	}
	result := &SampleResult{Unchecked: map[string]int{}}
	calls, err := r.sampleCalls(models, result)
	if err != nil {
		return nil, err
	}
	if result.Replies == 0 {
		return nil, errors.New("the run holds no reply of a model, so there is nothing to draw")
	}
	if len(calls) == 0 {
		return nil, fmt.Errorf("no reply can be checked: %s", strings.Join(result.UncheckedLines(), "; "))
	}
	// Whoever made the bundle must not be able to foresee the draw.
	var seed [32]byte
	crand.Read(seed[:])
	random := rand.New(rand.NewChaCha8(seed))
	random.Shuffle(len(calls), func(i, j int) { calls[i], calls[j] = calls[j], calls[i] })
	client := &http.Client{
		Timeout:       timeout,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	defer client.CloseIdleConnections()
	for _, call := range calls[:min(n, len(calls))] {
		if err := call.check(ctx, client, result); err != nil {
			return nil, fmt.Errorf("hop %d: %w", call.hop, err)
		}
	}
	result.Same = result.Unmatched == 0
	result.Unused = result.Replies - len(result.Drawn)
	forged := mostForged(len(calls), len(result.Drawn), result.Unmatched)
	result.AtMost = float64(forged+result.Replies-len(calls)) / float64(result.Replies)
	return result, nil
}

// sampleCalls returns the requests that can be drawn, and counts the others.
func (r *Recording) sampleCalls(models []*model.Upstream, result *SampleResult) (
	calls []sampleCall, err error) {
	recorded, err := r.models()
	if err != nil {
		return nil, err
	}
	for _, q := range r.requests {
		if q.head.Route != policy.RouteModel || q.head.Method != http.MethodPost || q.reply == nil {
			continue
		}
		response, err := q.readResponse()
		if err != nil {
			return nil, err
		}
		if response.Status/100 != 2 {
			continue
		}
		result.Replies++
		call := q.callTo(recorded, models)
		if why := call.unfit(); why != "" {
			result.Unchecked[why]++
		} else {
			calls = append(calls, call)
		}
	}
	return calls, nil
}

// callTo addresses a request to the model that stands for its recorded one.
// Only its route is taken from its URL.
func (q *recordedRequest) callTo(recorded, models []*model.Upstream) sampleCall {
	call := sampleCall{recordedRequest: q}
	target, err := url.Parse(q.head.URL)
	if err != nil {
		return call
	}
	if target.Query().Get("alt") == "sse" {
		call.query = "alt=sse"
	}
	for _, was := range recorded {
		route, ok := was.RouteOf(q.head.Method, target)
		if !ok {
			continue
		}
		call.route = route
		for _, is := range models {
			if is.Name == was.Name || len(recorded) == 1 && len(models) == 1 {
				call.to = is
				return call
			}
		}
	}
	return call
}

// unfit reads the call, and says why it cannot check its reply, if it cannot.
func (c *sampleCall) unfit() string {
	if c.route.API == "" || c.route.API == transcript.Plain {
		return "it is no conversation"
	}
	if c.to == nil {
		return "no --model has its model's name"
	}
	body, err := c.body.read(policy.MaxBody)
	reply, unread := c.reply.read(proxy.MaxAnswer)
	outline, malformed := transcript.ReadOutline(c.route.API, body)
	_, unknown := replyParts(c.route.API, reply)
	switch {
	case errors.Join(err, unread, malformed, unknown) != nil:
		return "it cannot be read"
	case c.outcome != agentrules.Delivered:
		return "it was cut short"
	case len(outline.Hosted) > 0 || len(outline.Stored) > 0 || c.route.StoredID() != "":
		return "it would make the model's server fetch, run or look up something"
	case policy.FindMarkers(body) != nil || policy.FindMarkers(reply) != nil:
		return "it holds a hidden value"
	case asksProbabilities(body):
		return "it asks for probabilities, which are not compared"
	}
	c.model = fmt.Sprintf("%.100s", outline.Model)
	return ""
}

func asksProbabilities(body []byte) bool {
	var request struct {
		Logprobs    any `json:"logprobs"`
		TopLogprobs any `json:"top_logprobs"`
		Gemini      struct {
			Logprobs any `json:"responseLogprobs"`
		} `json:"generationConfig"`
	}
	err := json.Unmarshal(body, &request)
	asks := func(value any) bool { return value != nil && value != false }
	return err != nil || asks(request.Logprobs) || asks(request.TopLogprobs) || asks(request.Gemini.Logprobs)
}

// check compares one reply. Where it differs, a second request tells a forged reply from a model that varies.
func (c sampleCall) check(ctx context.Context, client *http.Client, result *SampleResult) error {
	reply, err := c.reply.read(proxy.MaxAnswer)
	if err != nil {
		return err
	}
	recorded, err := replyParts(c.route.API, reply)
	if err != nil {
		return err
	}
	first, err := c.send(ctx, client)
	if err != nil {
		return err
	}
	result.Drawn = append(result.Drawn, c.hop)
	if c.model != "" && !slices.Contains(result.Models, c.model) {
		result.Models = listed(result.Models, c.model)
	}
	if slices.Equal(first, recorded) {
		result.Matched++
		return nil
	}
	second, err := c.send(ctx, client)
	if err != nil {
		return err
	}
	result.Unmatched++
	joined := func(parts []string) []byte { return []byte(strings.Join(parts, "\n")) }
	line := fmt.Sprintf("hop %d: the model says %s", c.hop, contrast(joined(recorded), joined(first)))
	if !slices.Equal(first, second) {
		result.Unsteady++
		line += ", but it does not repeat itself"
	}
	result.Differences = listed(result.Differences, line)
	return nil
}

// send returns the parts of the model's reply.
func (c sampleCall) send(ctx context.Context, client *http.Client) ([]string, error) {
	header := http.Header{"Content-Type": {"application/json"}}
	if version := http.Header(c.head.Header).Get("Anthropic-Version"); version != "" {
		header.Set("Anthropic-Version", version)
	}
	target := c.to.Target(c.route, header, c.query).String()
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, target, c.body.reader())
	if err != nil {
		return nil, err
	}
	request.ContentLength = c.body.length()
	request.Header = header
	c.to.Authorize(c.route, header)
	response, err := client.Do(request)
	if err != nil {
		return nil, fmt.Errorf("no reply from the model: %w", err)
	}
	defer response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(secrets.NewKeys(c.to.Key()).Reader(response.Body), proxy.MaxAnswer))
	if err != nil {
		return nil, fmt.Errorf("the model's reply broke off: %w", err)
	}
	if response.StatusCode/100 != 2 {
		return nil, fmt.Errorf("the model at %s answers with status %d: %.200q",
			c.to.URL, response.StatusCode, body)
	}
	return replyParts(c.route.API, body)
}

// replyParts returns what a model wrote in a reply, without the ids, times and counts that its server adds.
func replyParts(api transcript.API, body []byte) ([]string, error) {
	reply, err := transcript.ReadReply(api, body)
	if err != nil {
		return nil, fmt.Errorf("the model's reply cannot be read: %w", err)
	}
	if reply.Error != nil {
		return nil, fmt.Errorf("the model's reply is an error: %.200q", reply.Error.Message)
	}
	var parts []string
	for _, part := range reply.Parts {
		switch {
		case part.Kind == transcript.KindCall:
			args := jsontext.Value(slices.Clone(part.Call.Args))
			args.Format(jsontext.ReorderRawObjects(true)) // what is not JSON stays as it is
			parts = append(parts, fmt.Sprintf("call: %q %s", part.Call.Name, []byte(args)))
		case part.Kind != transcript.KindOther && part.Text != "":
			parts = append(parts, fmt.Sprintf("%s: %s", part.Kind, part.Text))
		}
	}
	return parts, nil
}

// mostForged returns the largest number of forged replies among all for which
// a draw without replacement could plausibly find as few as it did.
func mostForged(all, drawn, found int) int {
	implausible := func(forged int) bool {
		var chance float64
		for k := 0; k <= found; k++ {
			chance += math.Exp(logChoose(forged, k) + logChoose(all-forged, drawn-k) - logChoose(all, drawn))
		}
		return chance < 1-SampleConfidence-1e-12
	}
	return sort.Search(all+1, implausible) - 1
}

func logChoose(n, k int) float64 {
	if k < 0 || k > n {
		return math.Inf(-1)
	}
	logFactorial := func(n int) float64 {
		value, _ := math.Lgamma(float64(n + 1))
		return value
	}
	return logFactorial(n) - logFactorial(k) - logFactorial(n-k)
}
