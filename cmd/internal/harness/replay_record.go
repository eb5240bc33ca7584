package harness

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"example.com/hoplog/broker/gate"
	"example.com/hoplog/log/record"
	"example.com/hoplog/runner/agent"
	"example.com/hoplog/verifier"
	agentrules "example.com/hoplog/verifier/rules/agent"
	harnessrules "example.com/hoplog/verifier/rules/harness"
	"example.com/hoplog/verifier/rules/policy"
)

// maxRecordedRequests bounds the requests and programs of a run that is replayed.
const maxRecordedRequests = 2_000_000

// A Recording is what a verified bundle holds for a replay. Call [ReadRecording],
// then [Recording.Replay] or [Recording.Sample], and Close.
type Recording struct {
	// Report is the verifier's. Unless its verdict is VALID, nothing can be replayed.
	Report *verifier.Report

	spool        *spool
	began, ended time.Time
	policy       []byte
	upstreams    []string
	command      harnessrules.Command
	environment  harnessrules.Environment
	inputs       *harnessrules.Inputs // nil if the run froze none

	requests []*recordedRequest
	programs []*recordedRequest
	files    map[string]*spooled // the artifacts, by name
	sent     []recordedFile      // those that the agent handed in
	exit     *agent.Result
	tasks    []scoredTask

	open  map[uint64]*recordedRequest // by hop
	asked map[uint64]func(*gate.Denial)
	err   error // the first
}

// A recordedRequest is a request with what became of it.
type recordedRequest struct {
	hop          uint64
	head         policy.Request // with the few header fields that bear on the reply
	body, upload *spooled

	denial *gate.Denial // of the request, or of its whole reply
	// outcome is the decision of its result, or empty if it has none.
	outcome         string
	response, reply *spooled
	calls           int // the tool calls of the reply that were decided
	deniedCalls     map[int]*gate.Denial
}

type recordedFile struct {
	name   string
	digest record.Hash
}

// A scoredTask is a task with the scores of its samples, and none of their text.
type scoredTask struct {
	harnessrules.Task
	samples []harnessrules.Sample
}

// ReadRecording verifies a bundle. A bad bundle is no error: see the Report.
func ReadRecording(path string, options verifier.Options) (*Recording, error) {
	s, err := newSpool()
	if err != nil {
		return nil, err
	}
	r := &Recording{
		spool: s, files: map[string]*spooled{},
		open: map[uint64]*recordedRequest{}, asked: map[uint64]func(*gate.Denial){},
	}
	options.AllowWithheld = false
	options.Visit = func(hop *record.Hop) {
		if r.err == nil {
			r.err = r.visit(hop)
		}
	}
	r.Report, err = verifier.VerifyFile(path, options)
	if err == nil && r.Report.Verdict == verifier.Valid {
		err = cmp.Or(r.checkRules(), r.err, s.copyBlobs(path))
	}
	if err != nil {
		s.close()
		return nil, err
	}
	return r, nil
}

// Close removes what the recording keeps on disk.
func (r *Recording) Close() { r.spool.close() }

func (r *Recording) checkRules() error {
	if !slices.Contains([]string{agentrules.Name1, agentrules.Name2, harnessrules.Name}, r.Report.Rules) {
		return fmt.Errorf("only a run of hoplog eval or of an agent can be replayed, and this one has the "+
			"rules %.40q: hoplog verify recomputes its result", r.Report.Rules)
	}
	return nil
}

func (r *Recording) checkValid() error {
	if r.Report.Verdict != verifier.Valid {
		return fmt.Errorf("the bundle is %s, so nothing of it is used", r.Report.Verdict)
	}
	return nil
}

func (r *Recording) visit(hop *record.Hop) error {
	r.ended = hop.Body.Time
	if r.began.IsZero() {
		r.began = r.ended
	}
	switch hop.Body.Kind {
	case record.KindFreeze:
		return r.readFreeze(hop)
	case agentrules.KindRequest:
		return r.readRequest(hop)
	case agentrules.KindSettle:
		if deny := r.asked[hop.Body.Ref]; deny != nil && hop.Body.Decision != string(policy.Allow) {
			return readDenial(hop, deny)
		}
	case agentrules.KindResult:
		if request := r.open[hop.Body.Ref]; request != nil {
			request.outcome = hop.Body.Decision
			request.response = r.spool.keep(hop, agentrules.ContentResponse)
			request.reply = r.spool.keep(hop, agentrules.ContentReply)
		}
	case agentrules.KindArtifact:
		return r.readArtifact(hop)
	case agentrules.KindNote:
		return decodeIfPresent(hop, "exit", &r.exit)
	case harnessrules.KindTask:
		r.tasks = append(r.tasks, scoredTask{})
		return hop.Decode(harnessrules.KindTask, &r.tasks[len(r.tasks)-1].Task)
	case harnessrules.KindSamples:
		return r.readSamples(hop)
	}
	return nil
}

func decodeIfPresent(hop *record.Hop, name string, v any) error {
	if _, _, found := hop.Find(name); !found {
		return nil
	}
	return hop.Decode(name, v)
}

func (r *Recording) readFreeze(hop *record.Hop) (err error) {
	r.policy, err = hop.Content(agentrules.ContentPolicy)
	r.policy = slices.Clone(r.policy)
	return errors.Join(err,
		decodeIfPresent(hop, agentrules.ContentUpstreams, &r.upstreams),
		decodeIfPresent(hop, harnessrules.ContentCommand, &r.command),
		decodeIfPresent(hop, harnessrules.ContentEnvironment, &r.environment),
		decodeIfPresent(hop, harnessrules.ContentInputs, &r.inputs))
}

// replyFields are the fields of a request's header that a replay needs.
var replyFields = []string{"Content-Type", "Range", "Anthropic-Version"}

func (r *Recording) readRequest(hop *record.Hop) error {
	var head policy.Request
	if err := hop.Decode(agentrules.ContentRequest, &head); err != nil {
		return err
	}
	if len(r.requests)+len(r.programs) == maxRecordedRequests {
		return fmt.Errorf("a replay takes at most %d requests and programs", maxRecordedRequests)
	}
	var deny func(*gate.Denial)
	if head.Route.Inward() {
		deny = r.open[hop.Body.Ref].inward(head.Route)
	} else {
		request := r.addRequest(hop, head)
		deny = func(denial *gate.Denial) { request.denial = denial }
	}
	switch policy.Decision(hop.Body.Decision) {
	case policy.Allow:
		return nil
	case policy.Ask:
		r.asked[hop.Leaf.Seq] = deny
		return nil
	}
	return readDenial(hop, deny)
}

func (r *Recording) addRequest(hop *record.Hop, head policy.Request) *recordedRequest {
	header := http.Header{}
	for _, name := range replyFields {
		if values, ok := head.Header[name]; ok {
			header[name] = values
		}
	}
	head.Header = header
	request := &recordedRequest{
		hop: hop.Leaf.Seq, head: head,
		body: r.spool.keep(hop, agentrules.ContentBody), upload: r.spool.keep(hop, agentrules.ContentUpload),
	}
	if head.Route == policy.RouteExec {
		r.programs = append(r.programs, request)
		return request
	}
	r.requests = append(r.requests, request)
	r.open[request.hop] = request
	return request
}

// inward notes a decision on the request's reply, and returns how to deny it.
func (q *recordedRequest) inward(route policy.Route) func(*gate.Denial) {
	if q == nil {
		return func(*gate.Denial) {} // the verifier refuses such a hop
	}
	if route != policy.RouteCall {
		return func(denial *gate.Denial) { q.denial = denial }
	}
	place := q.calls
	q.calls++
	return func(denial *gate.Denial) {
		if q.deniedCalls == nil {
			q.deniedCalls = map[int]*gate.Denial{}
		}
		q.deniedCalls[place] = denial
	}
}

func readDenial(hop *record.Hop, deny func(*gate.Denial)) error {
	var ruling agentrules.Ruling
	if err := hop.Decode(agentrules.ContentRuling, &ruling); err != nil {
		return err
	}
	denial := &gate.Denial{Seq: hop.Leaf.Seq, Rule: ruling.Rule, Reason: ruling.Reason}
	// The wait is not recorded. The agent needs only to be told that it may try again.
	if strings.HasPrefix(ruling.Reason, "its rate of ") {
		denial.RetryAfter = time.Second
	}
	deny(denial)
	return nil
}

func (r *Recording) readArtifact(hop *record.Hop) error {
	var artifact agentrules.Artifact
	if err := hop.Decode(agentrules.ContentArtifact, &artifact); err != nil {
		return err
	}
	switch name := artifact.Name; {
	case strings.HasPrefix(name, "sent/"):
		r.sent = append(r.sent, recordedFile{name, artifact.SHA256})
	case r.files[name] != nil:
		// Only the first counts, as it does for the verifier.
	case strings.HasPrefix(name, harnessrules.InputPrefix), strings.HasPrefix(name, agent.FilePrefix),
		name == agent.ChangesArtifact:
		r.files[name] = r.spool.keep(hop, agentrules.ContentFile)
	}
	return nil
}

func (r *Recording) readSamples(hop *record.Hop) error {
	var samples []harnessrules.Sample
	if err := hop.Decode(harnessrules.KindSamples, &samples); err != nil || len(r.tasks) == 0 {
		return err
	}
	for _, sample := range samples {
		r.tasks[len(r.tasks)-1].add(sample)
	}
	return nil
}

func (t *scoredTask) add(s harnessrules.Sample) {
	t.samples = append(t.samples, harnessrules.Sample{ID: s.ID, Scores: s.Scores})
}

// request returns the request with its body.
func (q *recordedRequest) request() (policy.Request, error) {
	request := q.head
	var err error
	request.Body, err = q.body.read(policy.MaxBody)
	return request, err
}

func (q *recordedRequest) readResponse() (response agentrules.Response, err error) {
	data, err := q.response.read(policy.MaxBody)
	if err == nil {
		err = json.Unmarshal(data, &response)
	}
	return response, err
}

// String names the request for a reader.
func (q *recordedRequest) String() string {
	return fmt.Sprintf("hop %d, %s", q.hop, describeRequest(q.head))
}

func describeRequest(r policy.Request) string {
	return strings.TrimSpace(fmt.Sprintf("%s %.200s", cmp.Or(r.Method, string(r.Route)), r.URL))
}
