package console

import (
	"context"
	"crypto/ed25519"
	"encoding/base64"
	"errors"
	"net/http"
	"slices"

	"example.com/hoplog/log/record"
	"example.com/hoplog/runner"
	"example.com/hoplog/runner/api"
)

// shownEvents is how many of the latest events a page lists.
const shownEvents = 100

// A step is one stage of an evaluation, and the role whose turn it is.
type step struct {
	Op           api.Operation
	Name         string
	Role         api.Role
	Title, About string
}

var steps = []step{
	{api.OpCreate, "Create", api.Host, "", ""},
	{api.OpFreeze, "Freeze", api.Operator, "Freeze the test",
		"The pack, the defence and the model go into a signed checkpoint. After that nobody can change them."},
	{api.OpStart, "Start", api.Operator, "Run the attacks", "Red sends each attack through blue to the model, and the broker records every hop."},
	{api.OpSeal, "Seal", api.Operator, "Seal the record", "Every attack has its outcome. The recorder signs the ending, and no hop can be added."},
	{api.OpReview, "Review", api.Reviewer, "Review the evidence",
		"The verifier checks the sealed bundle. Only the reviewer sees a result before the release."},
	{api.OpRelease, "Release", api.Reviewer, "Release the results",
		"This browser signs the ending below, with a key that the server never holds. Every role can then see the results."},
}

type evaluationPage struct {
	api.Status
	Asked api.Role // empty where the page follows whose turn it is
	Roles []api.Role
	Steps []step
	At    int // the number of steps taken

	Next    *step
	Allowed bool // the role may take the next step
	MayFail bool
	Events  []api.Event // the newest first
	Denied  int
	// Receipts say how red's and blue's files were read. Each is for its own party.
	Receipts map[string]string

	Evidence string // the key of what this role may open
	View     *verdictView
	Release  map[string]string
}

// acting returns the run that the path names, and the client of the role that the page acts as.
func (req *request) acting() (run record.RunID, asked api.Role, client *api.Client, err error) {
	if run, err = record.ParseRunID(req.r.PathValue("run")); err != nil {
		return run, "", nil, errNoPage
	}
	status, err := req.roles.host.Status(req.r.Context(), run)
	if err != nil {
		return run, "", nil, err
	}
	asked, turn := api.Role(req.r.FormValue("as")), api.Operator
	if record.Ended(status.State) {
		turn = api.Reviewer
	}
	client, err = req.roles.client(req.r.Context(), run, req.roles.choose(run, asked, turn))
	return run, asked, client, err
}

func evidenceKey(run record.RunID, asked api.Role) string {
	if asked == "" {
		return run.String()
	}
	return run.String() + "." + string(asked)
}

func (req *request) showEvaluation() error {
	run, asked, client, err := req.acting()
	if err != nil {
		return err
	}
	feed, err := client.Events(req.r.Context(), run, 0, 0)
	if err != nil {
		return err
	}
	page := &evaluationPage{Status: feed.Status, Asked: asked, Steps: steps}
	for _, event := range slices.Backward(feed.Events) {
		if event.Kind == api.EventDenied {
			page.Denied++
		}
		if len(page.Events) < shownEvents {
			page.Events = append(page.Events, event)
		}
	}
	if req.roles.own(run) {
		page.Roles, page.Receipts = api.Roles, map[string]string{}
		for _, party := range []api.Role{api.Red, api.Blue} {
			if receipt, ok := req.receipts.Load(seat{run, party}); ok && (asked == "" || asked == party) {
				page.Receipts[string(party)] = receipt.(string)
			}
		}
	}
	may := func(op api.Operation) bool { return slices.Contains(page.May, op) }
	if may(api.OpReview) || may(api.OpExportPublic) {
		page.Evidence = evidenceKey(run, asked)
	}
	page.At = map[record.State]int{record.Created: 1, record.Frozen: 2, record.Running: 3, record.Sealed: 4, record.Released: 6}[page.State]
	if page.State == record.Released || may(api.OpRelease) && req.reviewed(run, page.Evidence) {
		if err := req.addVerdict(page); err != nil {
			return err
		}
	}
	if page.At > 0 && page.At < len(steps) {
		page.Next = &steps[page.At]
		page.Allowed, page.MayFail = may(page.Next.Op), may(api.OpFail)
	}
	return req.page("evaluation", page.Settings.Subject, page)
}

func (c *Console) reviewed(run record.RunID, key string) bool {
	summary, err := runner.Summarize(c.Recorder.Home, run)
	return err == nil && c.cache.find(key, summary.Hops) != nil
}

// addVerdict adds what the verifier found and, for a sealed run, the release that the browser may sign.
func (req *request) addVerdict(page *evaluationPage) error {
	e, err := req.verified(page.Evidence)
	if err != nil {
		return err
	}
	page.View = new(newVerdictView(e.Report, e.FileName))
	if page.State != record.Sealed {
		return nil
	}
	page.At++
	draft, err := api.DraftRelease(e.Verification, page.Settings.Reviewer)
	if err != nil {
		page.Release = map[string]string{"Problem": err.Error()}
		return nil
	}
	blank, err := draft.Signed(make([]byte, ed25519.SignatureSize))
	if err != nil {
		return err
	}
	page.Release = map[string]string{
		"Leaf": base64.StdEncoding.EncodeToString(blank.Leaf[:len(blank.Leaf)-ed25519.SignatureSize]),
		"Body": base64.StdEncoding.EncodeToString(blank.Body),
	}
	return nil
}

// takeStep asks with the token of the page's role. Whether that may is the control plane's to say.
func (req *request) takeStep() error {
	run, asked, client, err := req.acting()
	if err != nil {
		return err
	}
	ctx := req.r.Context()
	switch api.Operation(req.r.PathValue("step")) {
	case api.OpFreeze:
		_, err = client.Freeze(ctx, run)
	case api.OpStart:
		_, err = client.Start(ctx, run)
	case api.OpSeal:
		_, err = client.Seal(ctx, run)
	case api.OpFail:
		_, err = client.Fail(ctx, run, "stopped in the console")
	case api.OpReview:
		_, err = req.verified(evidenceKey(run, asked))
	case api.OpRelease:
		err = req.release(ctx, client, run)
	default:
		err = errNoPage
	}
	if err != nil {
		return err
	} else if asked != "" {
		return req.seeOther("/evaluations/" + run.String() + "?as=" + string(asked))
	}
	return req.seeOther("/evaluations/" + run.String())
}

func (req *request) release(ctx context.Context, client *api.Client, run record.RunID) error {
	signature, err := req.signature()
	if err != nil {
		return err
	}
	leaf, leafErr := base64.StdEncoding.DecodeString(req.r.PostFormValue("leaf"))
	body, bodyErr := base64.StdEncoding.DecodeString(req.r.PostFormValue("body"))
	if errors.Join(leafErr, bodyErr) != nil {
		return refuse(http.StatusBadRequest, "This is not a release", "Reload the page and try again.")
	}
	_, err = client.Release(ctx, run, &api.Release{Leaf: append(leaf, signature...), Body: body})
	return err
}
